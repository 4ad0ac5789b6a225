import { randomUUID } from 'node:crypto';
import { Actor } from 'postloop';

export interface Line {
  readonly id: string;
  readonly from: string;
  readonly text: string;
}

const REMEMBERED = 50;

/** One chat room. Being the only one of its name in the cluster, it decides the order of what is said there. */
export class Room extends Actor {
  static readonly module = import.meta.url;
  readonly #name: string;
  readonly #lines: Line[] = [];

  constructor(name: string) {
    super();
    this.#name = name;
  }

  say(from: string, text: string): void {
    const line = { id: randomUUID(), from, text };
    if (this.#lines.push(line) > REMEMBERED) this.#lines.shift();
    this.env.topic<Line>(this.#name).publish(line);
  }

  /** Kept in memory only, so a room that has moved or been idle starts out empty. */
  history(): Line[] {
    return this.#lines;
  }
}
