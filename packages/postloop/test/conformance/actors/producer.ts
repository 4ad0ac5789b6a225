import { once } from 'node:events';
import { Actor, type RpcEndpointRef } from 'postloop';
import type { Witness } from '../../support/witness.js';

export class Producer extends Actor {
  static readonly module = __filename;
  #produced = 0;

  constructor(private readonly witness?: RpcEndpointRef<Witness>) {
    super();
  }

  async *count(to: number, size = 0) {
    try {
      for (let i = 0; i < to; i++) {
        this.#produced++;
        yield size > 0 ? Buffer.alloc(size) : i;
      }
    } finally {
      this.witness?.send.note('finally');
    }
  }

  produced() {
    return this.#produced;
  }

  async *gated() {
    yield 'first';
    await this.witness!.ask.pass();
    yield 'second';
  }

  async *silent() {
    const { signal } = this.context;
    try {
      yield 'only';
      if (!signal.aborted) await once(signal, 'abort');
    } finally {
      this.witness!.send.note('finally');
    }
  }

  async *failing(how: 'throw' | 'function') {
    try {
      yield 1;
      if (how === 'throw') throw new Error('Oops');
      yield () => {};
    } finally {
      this.witness!.send.note('finally');
    }
  }

  async *relay(source: RpcEndpointRef<Producer>, to: number) {
    yield* source.stream.count(to);
  }

  override onStop() {
    this.witness?.send.note('stop');
  }
}
