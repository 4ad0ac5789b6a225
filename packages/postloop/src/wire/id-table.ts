/** The ids of lanes stay below this, and so are small integers to V8. */
export const LANE_IDS = 2 ** 30;

/**
 * Things that this side numbers, each in the slot that the low bits of its id name: an id whose slot is taken is
 * skipped. That spares the hashing, the cache misses and the steady rebuilding of a Map.
 */
export class IdTable<Entry extends { readonly id: number }> {
  size = 0;
  private slots: (Entry | undefined)[] = [undefined, undefined];
  private lastId = 0;

  /** Ids start at 1 and grow, and start again when they reach `limit`. */
  constructor(private readonly limit = Infinity) {}

  /** The id for the entry that is added next. */
  nextId(): number {
    if (2 * this.size >= this.slots.length) this.grow();
    const { slots } = this;
    let id = this.lastId;
    do if (++id === this.limit) id = 1;
    while (slots[id & (slots.length - 1)]);
    return (this.lastId = id);
  }

  add(entry: Entry): void {
    this.slots[entry.id & (this.slots.length - 1)] = entry;
    this.size++;
  }

  get(id: number): Entry | undefined {
    const entry = this.slots[id & (this.slots.length - 1)];
    return entry?.id === id ? entry : undefined;
  }

  /** Returns whether it was there. */
  delete(entry: Entry): boolean {
    const slot = entry.id & (this.slots.length - 1);
    if (this.slots[slot] !== entry) return false;
    this.slots[slot] = undefined;
    this.size--;
    return true;
  }

  /** A copy, by id. */
  values(): Entry[] {
    return this.size === 0 ? [] : this.slots.filter((entry) => entry !== undefined).sort((a, b) => a.id - b.id);
  }

  private grow(): void {
    const slots = new Array<Entry | undefined>(2 * this.slots.length).fill(undefined);
    for (const entry of this.slots) if (entry) slots[entry.id & (slots.length - 1)] = entry;
    this.slots = slots;
  }
}
