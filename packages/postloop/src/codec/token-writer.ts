import { Attachments, MIN_ATTACHMENT_BYTES } from './attachments.js';
import { isTag, NO_ATTACHMENTS, type Payload, Tag } from './format.js';
import { pack } from './message-pack.js';
import { TooLarge } from './refusal.js';
import { encodingOf, isWide, RUN_LENGTH } from './text.js';
import { markedBuffers } from './transfer.js';

type Token = number | boolean | null;

/** The longest string that msgpackr reads without TextDecoder, which is slow and drops a byte order mark. */
const MAX_TOKEN_LENGTH = 15;

/** A payload in the making: its tokens, text and attachments, and their size. */
export class TokenWriter {
  readonly #tokens: unknown[] = [];
  #runs: string[] | undefined;
  #attachments: Attachments | undefined;
  /** Characters and bytes so far. With a byte for each token, it never exceeds the payload's final size. */
  #size = 0;
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  token(token: Token): void {
    this.#tokens.push(token);
  }

  pair(tag: number, operand: Token): void {
    this.#tokens.push(tag, operand);
  }

  number(value: number): void {
    if (isTag(value)) this.pair(Tag.Number, value);
    else this.token(Object.is(value, -0) ? Tag.NegativeZero : value);
  }

  string(value: string): void {
    this.#spend(value.length);
    if (value.length <= MAX_TOKEN_LENGTH && value.isWellFormed()) this.#tokens.push(value);
    else if (value.length < MIN_ATTACHMENT_BYTES) this.#text(value);
    else this.#attachedText(value);
  }

  bytes(bytes: Uint8Array): void {
    this.#spend(bytes.length);
    if (this.#attachments?.move(bytes)) return this.token(null);
    if (bytes.length >= MIN_ATTACHMENT_BYTES) {
      this.#attached().allocate(bytes.length).set(bytes);
      return this.token(null);
    }
    // A getter that runs later in the walk could change the original.
    const copy = Buffer.allocUnsafe(bytes.length);
    copy.set(bytes);
    this.#tokens.push(copy);
  }

  noteTransfer(value: object): void {
    const buffers = markedBuffers(value);
    if (buffers !== undefined) this.#attached().allowMoving(value, buffers);
  }

  /** Refuses the message at once if this many more bytes cannot fit. */
  expect(bytes: number): void {
    if (this.#size + this.#tokens.length + bytes > this.#limit) throw new TooLarge(this.#limit);
  }

  /** Returns a function that takes back all that is written after this call. */
  checkpoint(): () => void {
    const [tokens, size, runs, lastRun] = [this.#tokens.length, this.#size, this.#runs?.length, this.#runs?.at(-1)];
    const takeBackAttachments = this.#attachments?.checkpoint();
    return () => {
      this.#tokens.length = tokens;
      this.#size = size;
      if (runs === undefined) this.#runs = undefined;
      else this.#runs!.splice(runs - 1, Infinity, lastRun!);
      if (takeBackAttachments === undefined) this.#attachments = undefined;
      else takeBackAttachments();
    };
  }

  finish(): Payload {
    const payload = pack(this.#tokens, this.#runs, this.#attachments?.buffers ?? NO_ATTACHMENTS);
    if (payload.end - payload.start + (this.#attachments?.size ?? 0) > this.#limit) throw new TooLarge(this.#limit);
    this.#attachments?.commit();
    return payload;
  }

  #text(value: string): void {
    this.pair(Tag.Text, value.length);
    const runs = this.#runs;
    if (runs === undefined) this.#runs = [value];
    else if (runs[runs.length - 1]!.length + value.length > RUN_LENGTH) runs.push(value);
    else runs[runs.length - 1] += value;
  }

  #attachedText(value: string): void {
    const wide = isWide(value);
    if (wide) this.#spend(value.length);
    this.pair(Tag.AttachedText, wide);
    const bytes = this.#attached().allocate(wide ? value.length * 2 : value.length);
    bytes.write(value, encodingOf(wide));
  }

  #spend(bytes: number): void {
    this.expect(bytes);
    this.#size += bytes;
  }

  #attached(): Attachments {
    return (this.#attachments ??= new Attachments());
  }
}
