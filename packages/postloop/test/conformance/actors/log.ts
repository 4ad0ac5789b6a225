import { setImmediate } from 'node:timers/promises';
import { Actor, type RpcEndpointRef } from 'postloop';
import type { Witness } from '../../support/witness.js';

/** Keeps what it is given in the order handled, and hands it to its witness when it stops. */
export class Log extends Actor {
  static readonly module = __filename;
  readonly #entries: unknown[] = [];

  constructor(private readonly witness?: RpcEndpointRef<Witness>) {
    super();
  }

  add(entry: unknown, _padding?: unknown) {
    return this.#entries.push(entry);
  }

  async addLater(entry: unknown) {
    await setImmediate();
    return this.add(entry);
  }

  entries() {
    return this.#entries;
  }

  me() {
    return this.self;
  }

  tell(log: RpcEndpointRef<Log>, count: number) {
    for (let i = 0; i < count; i++) log.send.add(i);
  }

  override onStop() {
    this.witness?.send.note(this.#entries);
  }
}

/** Calls a log from whichever thread it is spawned on. */
export class Writer extends Actor {
  static readonly module = __filename;

  /** Sends and asks, small and large, quick and slow, through four refs to one log. */
  async mix(log: RpcEndpointRef<Log>, count: number) {
    const lookedUp = await this.env.setupEndpointRef<Log>(log.uri);
    const refs = [log, log.with({ timeout: 20_000 }), await log.ask.me(), lookedUp];
    const asks: Promise<number>[] = [];
    for (let i = 0; i < count; i++) {
      const ref = refs[i % refs.length];
      if (i % 97 === 0) ref.send.add(i, Buffer.alloc(200_000));
      else if (i % 31 === 0) ref.send.addLater(i);
      else if (i % 3 === 0) asks.push(ref.ask.add(i));
      else ref.send.add(i);
      if (i % 500 === 0) await setImmediate();
    }
    await Promise.all(asks);
    return log.ask.entries();
  }

  write(log: RpcEndpointRef<Log>, writer: number, count: number) {
    for (let i = 0; i < count; i++) log.send.add([writer, i]);
    return log.ask.add([writer, count]);
  }

  async writeAndStop(log: RpcEndpointRef<Log>, count: number) {
    for (let i = 0; i < count; i++) log.send.addLater(i);
    await this.env.stop(log);
  }

  /** What `mine` has been sent by the time that `teller` has replied. */
  async hear(teller: RpcEndpointRef<Log>, mine: RpcEndpointRef<Log>, count: number) {
    await teller.ask.tell(mine, count);
    return mine.ask.entries();
  }

  /** How many of its asks had been answered when the log was seen to be gone. */
  async answersBeforeEnd(log: RpcEndpointRef<Log>, count: number) {
    let answers = 0;
    const gone = log.terminated().then(() => answers);
    for (let i = 0; i < count; i++) void log.ask.addLater(i).then(() => answers++);
    await this.env.stop(log);
    return gone;
  }
}
