import { type RpcCallContext, RpcEndpoint, type RpcEndpointRef } from 'postloop';
import type { Witness } from '../../support/witness.js';

function overflow(): number {
  return overflow() + 1;
}

/** Echoes, apart from the messages that name something else to do. */
export class Echo extends RpcEndpoint {
  static readonly module = __filename;
  #kept: RpcCallContext | undefined;

  constructor(private readonly witness: RpcEndpointRef<Witness>) {
    super();
  }

  override receive(message: unknown) {
    if (message === 'answer') this.#kept!.reply('kept');
    else this.witness.send.note(message);
  }

  override receiveAndReply(message: unknown, context: RpcCallContext) {
    if (message === 'self') context.reply(this.self);
    else if (message === 'fail') context.sendFailure(new Error('Oops'));
    else if (message === 'fail with a function') context.sendFailure({ retry() {} });
    else if (message === 'keep') this.#kept = context;
    else if (message === 'overflow') overflow();
    else if (message === 'exhaust') context.reply(new ArrayBuffer(2 ** 52));
    else context.reply(message);
    if (message === 'twice') context.reply('again');
  }

  override onError(error: unknown) {
    this.witness.send.note((error as Error).name);
  }
}

export class Deaf extends RpcEndpoint {
  static readonly module = __filename;
}
