import type { Call } from './call.js';

/**
 * A lane's pending calls, each in the slot that the low bits of its id name. Ids only have to grow, so one whose slot
 * is taken is skipped. That spares the hashing and the steady rebuilding of a Map.
 */
export class CallTable {
  size = 0;
  private slots: (Call | undefined)[] = [undefined, undefined];
  private lastId = 0;

  /** Returns the id for `call`. */
  add(call: Call): number {
    if (2 * ++this.size > this.slots.length) this.grow();
    const { slots } = this;
    let id = this.lastId + 1;
    while (slots[id & (slots.length - 1)]) id++;
    slots[id & (slots.length - 1)] = call;
    return (this.lastId = id);
  }

  get(id: number): Call | undefined {
    const call = this.slots[id & (this.slots.length - 1)];
    return call?.id === id ? call : undefined;
  }

  /** Returns whether it was pending. */
  delete(call: Call): boolean {
    const slot = call.id & (this.slots.length - 1);
    if (this.slots[slot] !== call) return false;
    this.slots[slot] = undefined;
    this.size--;
    return true;
  }

  /** A copy, oldest first. */
  values(): Call[] {
    return this.size === 0 ? [] : this.slots.filter((call) => call !== undefined).sort((a, b) => a.id - b.id);
  }

  private grow(): void {
    const slots = new Array<Call | undefined>(2 * this.slots.length).fill(undefined);
    for (const call of this.slots) if (call) slots[call.id & (slots.length - 1)] = call;
    this.slots = slots;
  }
}
