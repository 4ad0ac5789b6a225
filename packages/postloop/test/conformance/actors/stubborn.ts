import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { Actor, type RpcEndpointRef } from 'postloop';
import type { Witness } from '../../support/witness.js';

/** Its handlers keep their thread or their inbox for as long as the test likes. */
export class Stubborn extends Actor {
  static readonly module = __filename;
  #marks = 0;
  #wake = () => {};

  constructor(private readonly witness: RpcEndpointRef<Witness>) {
    super();
  }

  /** Blocks its thread until `file` exists, and returns false if that takes 10 s. */
  async blockAfterAwait(file: string) {
    await this.witness.ask.pass();
    // A thread flushes early at most once a millisecond, and has just done so for the ask.
    await setTimeout(5);
    this.witness.send.note('blocking');
    const cell = new Int32Array(new SharedArrayBuffer(4));
    for (let i = 0; i < 2000 && !existsSync(file); i++) Atomics.wait(cell, 0, 0, 5);
    return existsSync(file);
  }

  mark() {
    return ++this.#marks;
  }

  hang() {
    this.witness.send.note('hanging');
    return new Promise(() => {});
  }

  fail(detail: string) {
    throw Object.assign(new RangeError('Oops'), { code: 'MINE', detail });
  }

  wake() {
    this.#wake();
  }

  async *untilWoken() {
    try {
      yield 'first';
      await new Promise<void>((resolve) => (this.#wake = resolve));
      yield 'second';
    } finally {
      this.witness.send.note('finally');
    }
  }

  async *endless() {
    try {
      for (;;) yield 0;
    } finally {
      this.witness.send.note('finally');
    }
  }

  async *untilAborted(label: string) {
    const { signal } = this.context;
    signal.addEventListener('abort', () => this.witness.send.note(label));
    yield label;
    await once(signal, 'abort');
  }
}
