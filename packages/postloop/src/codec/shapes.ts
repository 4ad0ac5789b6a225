/** What a record is read from. */
export interface RecordSource {
  /** Gives the record its object number, before its values, which may refer to it. */
  begin<T>(record: T): T;
  value(): unknown;
}

const MAX_KEYS = 64;
const MAX_WORDS = 512;
const MAX_SHAPES = 1024;
const MAX_SHAPES_PER_BUCKET = 16;
/** Compiling costs about as much as this many slow reads, so no input can make it the larger cost. */
const READS_BEFORE_COMPILING = 200;
/** Only such keys are ever compiled. They are ASCII, and none is an array index or a setter of Object.prototype. */
const PLAIN_KEY = /^(?!__proto__$)[A-Za-z_$][\w$-]*$/;

/**
 * The keys of a record. They are spelt out in every payload that uses them, four characters to an integer, so a shape
 * is recognised in a few comparisons and no payload depends on another.
 */
export class Shape {
  /** For the encoder: which encoding last wrote this shape, and the object number of the record that it began. */
  writtenBy = 0;
  writtenAt = 0;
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

const byLastKey = new ShapeCache<string | undefined>();
const byHash = new ShapeCache<number>();
let misses = 0;

function matches(expected: readonly unknown[], list: readonly unknown[], start: number, count: number): boolean {
  if (expected.length !== count) return false;
  for (let i = 0; i < count; i++) if (expected[i] !== list[start + i]) return false;
  return true;
}

/** The shape to write a record with, if it has one. */
export function shapeOfKeys(keys: readonly string[]): Shape | undefined {
  if (keys.length === 0 || keys.length > MAX_KEYS) return undefined;
  const last = keys[keys.length - 1];
  for (const shape of byLastKey.bucket(last)) if (matches(shape.keys, keys, 0, keys.length)) return shape;
  // Keys that never recur would pay for shapes and gain nothing, so one miss in about sixty makes a shape.
  if (misses++ % 61 !== 0 || !keys.every((key) => PLAIN_KEY.test(key))) return undefined;
  const text = keys.join();
  if (text.length > MAX_WORDS * 4) return undefined;
  const bytes = Buffer.from(text.padEnd(Math.ceil(text.length / 4) * 4), 'latin1');
  const words = Array.from({ length: bytes.length / 4 }, (_, i) => bytes.readInt32BE(i * 4));
  return byLastKey.add(last, new Shape(keys, words));
}

/** The shape that `count` tokens spell. */
export function shapeOfWords(tokens: readonly unknown[], start: number, count: number): Shape {
  if (count > MAX_WORDS) throw new Error('a shape is too long');
  let hash = 0;
  for (let i = start; i < start + count; i++) {
    const word = tokens[i];
    if (typeof word !== 'number') throw new Error('a shape is malformed');
    hash = (Math.imul(hash, 31) + word) | 0;
  }
  for (const shape of byHash.bucket(hash)) if (matches(shape.words, tokens, start, count)) return shape;
  const words = tokens.slice(start, start + count) as number[];
  const bytes = Buffer.allocUnsafe(count * 4);
  words.forEach((word, i) => bytes.writeInt32BE(word, i * 4));
  const keys = bytes.toString('latin1').trimEnd().split(',');
  if (keys.length > MAX_KEYS || !keys.every((key) => PLAIN_KEY.test(key))) throw new Error('a shape is malformed');
  return byHash.add(hash, new Shape(keys, words));
}
