import { Actor } from 'postloop';

export const PORT = Number(process.env.PORT ?? 7077);

/** A message board that outlives its clients. */
export class Board extends Actor {
  static readonly module = import.meta.url;
  readonly #messages: string[] = [];

  /** Returns the latest messages, this one included. */
  post(message: string): string[] {
    console.log(`Posted: ${JSON.stringify(message)}`);
    if (this.#messages.push(message) > 10) this.#messages.shift();
    return this.#messages;
  }
}
