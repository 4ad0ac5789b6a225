import { threadId } from 'node:worker_threads';
import { Actor } from 'postloop';

/** A keyed actor. If it is given a witness, it tells that of its life. */
export class Room extends Actor {
  static readonly module = __filename;
  #count = 0;
  readonly #life = `${process.pid} ${threadId} ${Math.random()}`;

  constructor(
    readonly key: string,
    readonly witness?,
  ) {
    super();
  }

  override async onStart() {
    if (this.key === 'cursed') throw new Error('no such room');
    await this.witness?.ask.note(`start ${this.key}`);
    if (this.key === 'ticking') this.timers.every(1, () => {});
  }

  override async onStop() {
    await this.witness?.ask.pass(`stopping ${this.key}`);
    await this.witness?.ask.note(`stopped ${this.key}`);
  }

  add() {
    return ++this.#count;
  }

  about() {
    return { key: this.key, life: this.#life, pid: process.pid, threadId, fence: this.env.fence, self: this.self };
  }

  async note(what) {
    await this.witness.ask.note(what);
  }

  async wait(ms) {
    await new Promise((resolve) => setTimeout(resolve, ms));
    return this.#life;
  }

  /** Calls another room once the witness lets it. */
  async visit(witness, other) {
    await witness.ask.pass(`visiting from ${this.key}`);
    return other.ask.add();
  }

  async *upTo(count) {
    for (let i = 0; i < count; i++) yield i;
  }

  crash() {
    process.exit(1);
  }
}

/** A pool's member whose second start fails. It counts its starts in a room. */
export class Stumbler extends Actor {
  static readonly module = __filename;

  constructor(readonly starts) {
    super();
  }

  override async onStart() {
    if ((await this.starts.ask.add()) === 2) throw new Error('not yet');
  }

  ping() {
    return 'pong';
  }
}

/** A pool's member, a subscriber, and a way to call from a node. */
export class Clerk extends Actor {
  static readonly module = __filename;
  readonly #life = `${process.pid} ${threadId} ${Math.random()}`;
  readonly #settings: unknown[] = [];
  #subscription;

  constructor(failure?: string) {
    super();
    if (failure) throw new Error(failure);
  }

  about(_key?) {
    return { life: this.#life, pid: process.pid };
  }

  configure(setting) {
    this.#settings.push(setting);
    return this.#settings;
  }

  async hold(witness) {
    await witness.ask.pass(this.#life);
  }

  crash() {
    process.exit(1);
  }

  fence() {
    return this.env.fence;
  }

  async addTo(name, key, times) {
    const room = (await this.env.keyed(Room, { name })).get(key);
    return Promise.all(Array.from({ length: times }, () => room.ask.add()));
  }

  askThrough(rooms, key) {
    return rooms.get(key).ask.about();
  }

  broadcastThrough(pool) {
    return pool.broadcast.about();
  }

  async listen(topic, witness, isSlow = false) {
    this.#subscription = await this.env.topic(topic).subscribe((message) => {
      return isSlow ? witness.ask.pass(message.id) : witness.send.note(message);
    });
  }

  missed() {
    return this.#subscription.missed;
  }

  publish(topic, from, count) {
    for (let i = 0; i < count; i++) this.env.topic(topic).publish([from, i]);
  }
}
