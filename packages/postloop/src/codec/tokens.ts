import { bytesOf, copyToOwnBuffer, MIN_ATTACHMENT_BYTES } from './binary.js';
import { isTag, NO_ATTACHMENTS, type Payload, Tag } from './format.js';
import { pack } from './message-pack.js';
import { TooLarge } from './refusal.js';
import { detach, markedBuffers, unmark } from './transfer.js';

/** Longer strings are copied as they lie in memory, which is much faster than a trip through UTF-8. */
const MAX_UTF8_LENGTH = 256;
const BYTE_ORDER_MARK = 0xfeff;
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

/** A payload in the making: its tokens, its attachments and their size. Nothing is detached before `finish`. */
export class TokenWriter {
  protected readonly tokens: unknown[] = [];
  /** Bytes in strings and binary tokens. With a byte for each token, it never exceeds the payload's final size. */
  #size = 0;
  #attachments = NO_ATTACHMENTS as ArrayBuffer[];
  /** The values met so far that `transfer` marked, and the buffers that they name. */
  #marked: Set<object> | undefined;
  #movable: Map<ArrayBufferLike, number | undefined> | undefined;
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  finish(): Payload {
    const { tokens } = this;
    const attachments = this.#attachments;
    const payload = pack(tokens.length === 1 ? tokens[0] : tokens, attachments);
    let size = payload.end - payload.start;
    for (let i = 0; i < attachments.length; i++) size += attachments[i]!.byteLength;
    if (size > this.#limit) throw new TooLarge(this.#limit);
    if (this.#marked !== undefined) this.#detachMarked(this.#marked);
    return payload;
  }

  /** Returns a function that takes back all that is written after this call. */
  protected checkpoint(): () => void {
    const [tokens, size, attachments] = [this.tokens.length, this.#size, this.#attachments.length];
    return () => {
      this.tokens.length = tokens;
      this.#size = size;
      for (const dropped of this.#attachments.length > attachments ? this.#attachments.splice(attachments) : []) {
        if (this.#movable?.has(dropped)) this.#movable.set(dropped, undefined);
      }
    };
  }

  protected reserve(bytes: number): void {
    if ((this.#size += bytes) + this.tokens.length > this.#limit) throw new TooLarge(this.#limit);
  }

  protected noteTransfer(value: object): void {
    const buffers = markedBuffers(value);
    if (buffers === undefined) return;
    (this.#marked ??= new Set()).add(value);
    this.#movable ??= new Map();
    for (const buffer of buffers) if (!this.#movable.has(buffer)) this.#movable.set(buffer, undefined);
  }

  protected number(value: number): void {
    if (isTag(value)) this.tokens.push(Tag.Number, value);
    else this.tokens.push(Object.is(value, -0) ? Tag.NegativeZero : value);
  }

  protected string(value: string): void {
    this.reserve(value.length);
    // msgpackr would replace a lone surrogate and drop a leading byte order mark.
    if (value.length <= MAX_UTF8_LENGTH && value.isWellFormed() && value.charCodeAt(0) !== BYTE_ORDER_MARK) {
      this.tokens.push(value);
    } else {
      this.#rawString(value);
    }
  }

  protected bytes(value: ArrayBuffer | ArrayBufferView): void {
    const bytes = bytesOf(value);
    const buffer = bytes.buffer as ArrayBuffer;
    this.reserve(bytes.length);
    if (this.#canMove(buffer, bytes.length)) this.#movable!.set(buffer, this.#attach(buffer));
    else if (bytes.length >= MIN_ATTACHMENT_BYTES) this.#attach(copyToOwnBuffer(bytes));
    // A getter that runs later in the walk could change the original.
    else this.tokens.push(Buffer.from(bytes));
  }

  #rawString(value: string): void {
    const wide = BEYOND_LATIN1.test(value);
    const encoding = wide ? 'utf16le' : 'latin1';
    const length = wide ? value.length * 2 : value.length;
    this.reserve(length - value.length);
    this.tokens.push(wide ? Tag.Utf16 : Tag.Latin1);
    if (length < MIN_ATTACHMENT_BYTES) {
      this.tokens.push(Buffer.from(value, encoding));
    } else {
      const bytes = Buffer.allocUnsafeSlow(length);
      bytes.write(value, encoding);
      this.#attach(bytes.buffer);
    }
  }

  #attach(buffer: ArrayBuffer): number {
    if (this.#attachments === NO_ATTACHMENTS) this.#attachments = [];
    this.tokens.push(null);
    return this.#attachments.push(buffer) - 1;
  }

  #canMove(buffer: ArrayBuffer, length: number): boolean {
    const unclaimed = this.#movable?.has(buffer) === true && this.#movable.get(buffer) === undefined;
    return unclaimed && length > 0 && length === buffer.byteLength && !buffer.resizable;
  }

  #detachMarked(marked: Set<object>): void {
    for (const [buffer, index] of this.#movable!) {
      if (buffer.byteLength === 0) continue;
      const moved = detach(buffer as ArrayBuffer);
      if (index !== undefined) this.#attachments[index] = moved;
    }
    marked.forEach(unmark);
  }
}
