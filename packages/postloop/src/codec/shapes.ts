/** What a record is read from. */
export interface RecordSource {
  /** Gives the record its object number, before its values, which may refer to it. */
  begin<T>(record: T): T;
  value(): unknown;
}

const MAX_KEYS = 64;
const MAX_KEY_LENGTH = 128;
export const MAX_WORDS = 256;
const MAX_SHAPES = 1024;
const MAX_SHAPES_PER_BUCKET = 16;
/** Compiling costs about as much as this many slow reads, so no input can make it the larger cost. */
const READS_BEFORE_COMPILING = 200;
/** The digits of a word, which is a number of at most 49 bits. Zero is padding, and `%` begins an escape. */
const DIGITS = ' ,-$_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz%';
const WORD_LENGTH = 8;

/**
 * The keys of a record. They are spelt out in every payload that uses them, eight characters to a number, so a shape
 * is recognised in a few comparisons and no payload depends on another.
 */
export class Shape {
  /** For the encoder: which encoding last wrote this shape, and the number that it has there. */
  writtenBy = 0;
  number = 0;
  read: (source: RecordSource) => object = this.#readSlowly;
  #reads = 0;

  constructor(
    readonly keys: readonly string[],
    readonly words: readonly number[],
  ) {}

  #readSlowly(source: RecordSource): object {
    if (++this.#reads === READS_BEFORE_COMPILING) this.#compile();
    const record = source.begin<Record<string, unknown>>({});
    for (const key of this.keys) record[key] = source.value();
    return record;
  }

  /** Keys come from a payload, and enter the source only as string literals. */
  #compile(): void {
    const names = this.keys.map((key) => JSON.stringify(key));
    const body = `const record = source.begin({ ${names.map((name) => `${name}: undefined`).join()} });
      ${names.map((name) => `record[${name}] = source.value();`).join('')}
      return record;`;
    try {
      this.read = new Function('source', body) as Shape['read'];
    } catch {
      // Under --disallow-code-generation-from-strings the slow read goes on serving.
    }
  }
}

/** Shapes in buckets of bounded length. It starts afresh when full. */
class ShapeCache<Key> {
  readonly #buckets = new Map<Key, Shape[]>();
  #size = 0;

  bucket(key: Key): readonly Shape[] {
    return this.#buckets.get(key) ?? [];
  }

  add(key: Key, shape: Shape): Shape {
    if (++this.#size > MAX_SHAPES) {
      this.#buckets.clear();
      this.#size = 1;
    }
    this.#buckets.set(key, [shape, ...this.bucket(key).slice(0, MAX_SHAPES_PER_BUCKET - 1)]);
    return shape;
  }
}

const byLastKey = new ShapeCache<string>();
const byHash = new ShapeCache<number>();
let misses = 0;

/** The shape to write a record with, if it has one. */
export function shapeOfKeys(keys: readonly string[]): Shape | undefined {
  if (keys.length === 0 || keys.length > MAX_KEYS) return undefined;
  const last = keys[keys.length - 1]!;
  search: for (const shape of byLastKey.bucket(last)) {
    if (shape.keys.length !== keys.length) continue;
    for (let i = 0; i < keys.length; i++) if (shape.keys[i] !== keys[i]) continue search;
    return shape;
  }
  // Keys that never recur would pay for shapes and gain nothing, so after the first misses few make one.
  if ((++misses > MAX_SHAPES && misses % 61 !== 0) || !arePlain(keys)) return undefined;
  const text = keys.map(escapeKey).join();
  return text.length > MAX_WORDS * WORD_LENGTH ? undefined : byLastKey.add(last, new Shape(keys, toWords(text)));
}

/** The shape that the first `count` words spell. */
export function shapeOfWords(words: Float64Array, count: number): Shape {
  let hash = 0;
  for (let i = 0; i < count; i++) hash = (Math.imul(hash, 31) + words[i]!) & 0x3fffffff;
  search: for (const shape of byHash.bucket(hash)) {
    if (shape.words.length !== count) continue;
    for (let i = 0; i < count; i++) if (shape.words[i] !== words[i]) continue search;
    return shape;
  }
  const spelling = [...words.subarray(0, count)];
  const keys = spelling.map(fromWord).join('').trimEnd().split(',').map(unescapeKey);
  if (keys.length > MAX_KEYS || !arePlain(keys)) throw new Error('a shape is malformed');
  return byHash.add(hash, new Shape(keys, spelling));
}

/** Array indices and the one setter of Object.prototype need more care than an assignment, so no shape has them. */
function arePlain(keys: readonly string[]): boolean {
  return keys.every((key) => key.length <= MAX_KEY_LENGTH && !/^(\d+|__proto__)$/.test(key));
}

function escapeKey(key: string): string {
  return key.replace(/[^\w$-]/g, (character) => `%${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function unescapeKey(text: string): string {
  return text.replace(/%(.{4})/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
}

function toWords(text: string): number[] {
  const words: number[] = [];
  for (let start = 0; start < text.length; start += WORD_LENGTH) {
    const characters = [...text.slice(start, start + WORD_LENGTH)];
    words.push(characters.reduceRight((word, character) => word * DIGITS.length + DIGITS.indexOf(character), 0));
  }
  return words;
}

function fromWord(word: number): string {
  let text = '';
  for (let i = 0; i < WORD_LENGTH; i++, word = Math.floor(word / DIGITS.length)) {
    text += DIGITS.charAt(word % DIGITS.length);
  }
  return text;
}
