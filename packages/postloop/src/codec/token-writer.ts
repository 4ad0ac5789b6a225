import { Attachments, MIN_ATTACHMENT_BYTES } from './attachments.js';
import { MAX_TOKEN_LENGTH, NO_ATTACHMENTS, type Payload, Tag, TEXT_HEADER_BYTES } from './format.js';
import { TooLarge } from './refusal.js';
import { encodingOf, isWide, maxBytesOfRuns, RUN_LENGTH, writeRuns } from './text.js';
import { markedBuffers } from './transfer.js';

/** Tokens start after room for the text header, which is written last. */
const FIRST = TEXT_HEADER_BYTES;
const MAX_IDLE_ARENA = 4 << 20;

class Arena {
  readonly bytes: Buffer;
  readonly view: DataView;

  constructor(readonly size: number) {
    this.bytes = Buffer.allocUnsafeSlow(size);
    this.view = new DataView(this.bytes.buffer);
  }
}

/** A writer takes it and gives it back when it finishes, so one that a getter starts meanwhile gets its own. */
let idle: Arena | undefined;

/** A payload in the making: its tokens, text and attachments, and their size. */
export class TokenWriter {
  private arena = idle ?? new Arena(8192);
  private position = FIRST;
  private runs: string[] | undefined;
  private attachments: Attachments | undefined;
  /** Characters of text and attached bytes so far. */
  private size = 0;

  constructor(private readonly limit: number) {
    idle = undefined;
  }

  tag(tag: Tag): void {
    const at = this.reserve(1);
    this.arena.view.setUint8(at, tag);
  }

  pair(tag: Tag, operand: number): void {
    this.tag(tag);
    this.number(operand);
  }

  boolean(value: boolean): void {
    this.tag(value ? Tag.True : Tag.False);
  }

  number(value: number): void {
    const at = this.reserve(9);
    const { view } = this.arena;
    if (!Object.is(value | 0, value)) {
      view.setUint8(at, Tag.Float);
      view.setFloat64(at + 1, value, true);
    } else if (value >= 0 && value < Tag.Latin1) {
      view.setUint8(at, value);
      this.position = at + 1;
    } else {
      view.setUint8(at, Tag.Int);
      view.setInt32(at + 1, value, true);
      this.position = at + 5;
    }
  }

  words(words: Int32Array): void {
    const at = this.reserve(4 * words.length);
    const { view } = this.arena;
    for (let i = 0; i < words.length; i++) view.setInt32(at + 4 * i, words[i]!, true);
  }

  string(value: string): void {
    const { length } = value;
    if (length > MAX_TOKEN_LENGTH) return this.longString(value);
    const at = this.reserve(1 + 2 * length);
    const { view } = this.arena;
    let bits = 0;
    for (let i = 0; i < length; i++) {
      const code = value.charCodeAt(i);
      view.setUint8(at + 1 + i, code);
      bits |= code;
    }
    view.setUint8(at, (bits > 0xff ? Tag.Utf16 : Tag.Latin1) + length);
    if (bits <= 0xff) this.position -= length;
    else for (let i = 0; i < length; i++) view.setUint16(at + 1 + 2 * i, value.charCodeAt(i), true);
  }

  bytes(source: Uint8Array): void {
    const { length } = source;
    this.expect(length);
    const isMoved = this.attachments?.move(source);
    if (isMoved || length >= MIN_ATTACHMENT_BYTES) {
      if (!isMoved) this.attached().allocate(length).set(source);
      this.size += length;
      return this.tag(Tag.Null);
    }
    this.tag(Tag.Bytes);
    const at = this.reserve(2 + length);
    this.arena.view.setUint16(at, length, true);
    this.arena.bytes.set(source, at + 2);
  }

  noteTransfer(value: object): void {
    const buffers = markedBuffers(value);
    if (buffers !== undefined) this.attached().allowMoving(value, buffers);
  }

  /** Refuses the message at once if this many more bytes cannot fit. */
  expect(bytes: number): void {
    if (this.size + this.position - FIRST + bytes > this.limit) throw new TooLarge(this.limit);
  }

  /** Returns a function that takes back all that is written after this call. */
  checkpoint(): () => void {
    const { position, size } = this;
    const [runs, lastRun] = [this.runs?.length, this.runs?.at(-1)];
    const takeBackAttachments = this.attachments?.checkpoint();
    return () => {
      [this.position, this.size] = [position, size];
      if (runs === undefined) this.runs = undefined;
      else this.runs!.splice(runs - 1, Infinity, lastRun!);
      if (takeBackAttachments === undefined) this.attachments = undefined;
      else takeBackAttachments();
    };
  }

  finish(): Payload {
    const { runs, attachments } = this;
    const start = runs === undefined ? FIRST : 0;
    const end = runs === undefined ? this.position : this.appendText(runs);
    const { bytes, view, size } = this.arena;
    if (size <= MAX_IDLE_ARENA) idle = this.arena;
    if (end - start + (attachments?.size ?? 0) > this.limit) throw new TooLarge(this.limit);
    attachments?.commit();
    return { bytes, view, start, end, attachments: attachments?.buffers ?? NO_ATTACHMENTS };
  }

  /** Returns where the bytes start. It may replace the arena. */
  private reserve(bytes: number): number {
    const at = this.position;
    if (at + bytes > this.arena.size) this.grow(bytes);
    this.position = at + bytes;
    return at;
  }

  private grow(bytes: number): void {
    this.expect(0);
    const arena = new Arena(2 * this.position + bytes);
    this.arena.bytes.copy(arena.bytes, 0, 0, this.position);
    this.arena = arena;
  }

  private longString(value: string): void {
    this.spend(value.length);
    if (value.length >= MIN_ATTACHMENT_BYTES) return this.attachText(value);
    this.pair(Tag.Text, value.length);
    const { runs } = this;
    if (runs === undefined) this.runs = [value];
    else if (runs[runs.length - 1]!.length + value.length > RUN_LENGTH) runs.push(value);
    else runs[runs.length - 1] += value;
  }

  private attachText(value: string): void {
    const wide = isWide(value);
    if (wide) this.spend(value.length);
    this.tag(Tag.AttachedText);
    this.boolean(wide);
    const bytes = this.attached().allocate(wide ? value.length * 2 : value.length);
    bytes.write(value, encodingOf(wide));
  }

  private appendText(runs: string[]): number {
    const at = this.reserve(maxBytesOfRuns(runs));
    const { bytes, view } = this.arena;
    view.setUint8(0, Tag.HasText);
    view.setUint32(1, at - FIRST, true);
    return writeRuns(runs, bytes, at);
  }

  private spend(bytes: number): void {
    this.expect(bytes);
    this.size += bytes;
  }

  private attached(): Attachments {
    return (this.attachments ??= new Attachments());
  }
}
