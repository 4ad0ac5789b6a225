import { Actor, type RpcEndpointRef, type RpcError } from 'postloop';
import { collect } from '../../support/heap.js';
import type { Witness } from '../../support/witness.js';

export class Flood extends Actor {
  static readonly module = __filename;
  #next = 0;

  constructor(private readonly witness?: RpcEndpointRef<Witness>) {
    super();
  }

  hold() {
    return this.witness!.ask.pass();
  }

  /** Counts only while the numbers come without a gap. */
  take(number: number, _padding?: unknown) {
    if (number === this.#next) this.#next++;
  }

  taken() {
    return this.#next;
  }

  /** Sends until it is refused. */
  fill(target: RpcEndpointRef<Flood>, size: number) {
    for (let sent = 0; ; sent++) {
      try {
        target.send.take(sent, Buffer.alloc(size));
      } catch (error) {
        return { sent, error: error as RpcError };
      }
    }
  }

  async pour(target: RpcEndpointRef<Flood>, count: number, size = 0) {
    const padding = 'x'.repeat(size);
    for (let i = 0; i < count; i++) {
      await target.ready();
      target.send.take(i, padding);
    }
    await target.ready();
    return target.ask.taken();
  }

  /** Pours without end, once both sides are inside this method. */
  async drown(target: RpcEndpointRef<Flood>) {
    await this.hold();
    await this.pour(target.with({ timeout: 300 }), Infinity, 1000).catch((error) => this.witness!.send.note(error));
  }

  heldBytes() {
    return collect();
  }

  large(size: number) {
    return Buffer.alloc(size);
  }
}
