import { isUint8Array } from 'node:util/types';
import type { Payload } from './format.js';
import { unpack } from './message-pack.js';
import { encodingOf } from './text.js';

/** Hands out a payload's tokens, text and attachments, each once, so that no payload expands beyond its size. */
export class TokenReader {
  readonly #tokens: readonly unknown[];
  readonly #runs: readonly string[] | undefined;
  readonly #attachments: readonly ArrayBuffer[];
  #position = 0;
  #claimed = 0;
  #run = 0;
  #runOffset = 0;
  #attached = 0;

  constructor(payload: Payload) {
    const { tokens, runs } = unpack(payload);
    this.#tokens = tokens;
    this.#runs = runs;
    this.#attachments = payload.attachments;
  }

  /** Undefined past the end. */
  next(): unknown {
    return this.#tokens[this.#position++];
  }

  /** Precedes the allocation of an array. Each item takes a token, so nested arrays cannot all claim the same ones. */
  claim(items: number): void {
    if ((this.#claimed += items) > this.#tokens.length) throw new Error('an array is longer than its data');
  }

  text(length: number): string {
    const run = this.#runs?.[this.#run];
    const start = this.#runOffset;
    if (run === undefined || start + length > run.length) throw new Error('text is missing');
    this.#runOffset += length;
    if (this.#runOffset === run.length) {
      this.#run++;
      this.#runOffset = 0;
    }
    return run.slice(start, start + length);
  }

  attachedText(): string {
    const wide = this.next() === true;
    return Buffer.from(this.#attachment()).toString(encodingOf(wide));
  }

  /** A buffer that holds nothing else. */
  bytes(): ArrayBuffer {
    const token = this.next();
    if (token === null) return this.#attachment();
    if (!isUint8Array(token)) throw new Error('bytes are missing');
    return token.buffer as ArrayBuffer;
  }

  finish(): void {
    const allRead = this.#position === this.#tokens.length && this.#run === (this.#runs?.length ?? 0);
    if (!allRead || this.#attached !== this.#attachments.length) throw new Error('data follows its end');
  }

  #attachment(): ArrayBuffer {
    const attachment = this.#attachments[this.#attached++];
    if (attachment === undefined) throw new Error('an attachment is missing');
    return attachment;
  }
}
