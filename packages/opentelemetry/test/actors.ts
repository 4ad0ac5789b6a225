import { setImmediate } from 'node:timers/promises';
import { propagation, trace } from '@opentelemetry/api';
import { Actor, RpcEndpoint } from 'postloop';

const requestId = () => propagation.getActiveBaggage()?.getEntry('request')?.value;
const mark = (name) => trace.getTracer('test').startSpan(name).end();

export class Relay extends Actor {
  static readonly module = __filename;

  constructor(private readonly next?) {
    super();
  }

  /** The request ids that this actor and those behind it see, before and after an await. */
  async whose() {
    const before = requestId();
    await setImmediate();
    const behind = (await this.next?.ask.whose()) ?? [];
    return [before, requestId(), ...behind];
  }

  async work() {
    await setImmediate();
    mark('inside');
  }

  fail() {
    throw Object.assign(new RangeError('out of stock'), { code: 'E_STOCK' });
  }

  hang() {
    const { signal } = this.context;
    return new Promise((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
  }

  async *count(limit, shouldFail = false) {
    for (let n = 0; n < limit; n++) yield requestId();
    mark('inside');
    if (shouldFail) this.fail();
  }

  override onError() {}
}

export class Refuser extends RpcEndpoint {
  static readonly module = __filename;

  override receiveAndReply(_message, context) {
    setTimeout(() => context.sendFailure('no'), 1);
  }
}
