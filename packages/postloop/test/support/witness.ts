import { EventEmitter, once } from 'node:events';
import { Actor } from 'postloop';

/** Lives on the test's thread. Through it an actor on any route says what it does, and waits for the test. */
export class Witness extends Actor {
  readonly notes: unknown[] = [];
  readonly #events = new EventEmitter().setMaxListeners(0);
  #isOpen = false;

  note(what: unknown) {
    this.notes.push(what);
    this.#events.emit('note');
  }

  /** Takes a note, and answers once the test has called `_open`. */
  pass(what: unknown = 'waiting') {
    this.note(what);
    return this.#isOpen ? undefined : this.context.defer(once(this.#events, 'open').then(() => {}));
  }

  _open() {
    this.#isOpen = true;
    this.#events.emit('open');
  }

  async _sees(what: unknown) {
    while (!this.notes.includes(what)) await once(this.#events, 'note');
  }

  async _has(count: number) {
    while (this.notes.length < count) await once(this.#events, 'note');
    return this.notes;
  }
}
