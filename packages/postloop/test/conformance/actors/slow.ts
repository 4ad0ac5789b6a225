import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { Actor, RpcError, type RpcEndpointRef } from 'postloop';
import type { Witness } from '../../support/witness.js';

export class Slow extends Actor {
  static readonly module = __filename;
  readonly #ran: unknown[] = [];

  constructor(private readonly witness?: RpcEndpointRef<Witness>) {
    super();
  }

  run(label: unknown, _padding?: unknown) {
    return this.#ran.push(label);
  }

  ran() {
    return this.#ran;
  }

  hold() {
    return this.witness!.ask.pass();
  }

  never() {
    return this.context.defer(new Promise(() => {}));
  }

  /** Waits for nothing but its signal. */
  async linger() {
    const { signal } = this.context;
    this.witness?.send.note('lingering');
    if (!signal.aborted) await once(signal, 'abort');
    this.witness?.send.note('aborted');
    return 'too late';
  }

  /** Rejects with Node's AbortError as soon as its signal fires. */
  sleep() {
    return setTimeout(60_000, undefined, { signal: this.context.signal });
  }

  /** Says so, then blocks its thread. */
  block(ms: number) {
    this.witness?.send.note('blocking');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  }

  /** Blocks its thread until there is a file at `path`. */
  blockUntil(path: string) {
    this.witness?.send.note('blocking');
    while (!process.getBuiltinModule('fs').existsSync(path)) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    }
  }

  async callBack(other: RpcEndpointRef<Slow>) {
    await other.with({ signal: this.context.signal }).ask.callOn(this.self);
  }

  async callOn(other: RpcEndpointRef<Slow>) {
    await other.with({ signal: this.context.signal }).ask.run('cycle');
  }

  async relay(other: RpcEndpointRef<Slow>, timeout?: number) {
    await other.with({ timeout }).ask.linger();
  }

  async abortOnce(other: RpcEndpointRef<Slow>) {
    const controller = new AbortController();
    const ask = other.with({ signal: controller.signal }).ask.linger();
    await this.witness!.ask.pass();
    controller.abort(new Error('TestAbort'));
    await ask;
  }

  refuse() {
    throw new RpcError('RPC_OVERLOADED', 'not this call', 'not-run');
  }
}
