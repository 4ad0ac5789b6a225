import { BINARY_TYPES } from './binary.js';
import { registeredPrototype } from './classes.js';
import { ERROR_TYPES, isTag, MAX_DEPTH, Tag } from './format.js';
import { MAX_WORDS, type RecordSource, type Shape, shapeOfWords } from './shapes.js';
import type { TokenReader } from './token-reader.js';

/** Turns a portable's description back into an object. */
export type Revive = (description: unknown) => unknown;

const MAX_ARRAY_LENGTH = 2 ** 32 - 1;
const words = new Float64Array(MAX_WORDS);

/** Rebuilds a value from tokens that nothing has checked yet. It throws plain errors that say what is wrong. */
export class Decoder implements RecordSource {
  readonly #in: TokenReader;
  readonly #revive: Revive;
  #depth = 0;
  readonly #objects: unknown[] = [];
  #shapes: Shape[] | undefined;

  constructor(reader: TokenReader, revive: Revive) {
    this.#in = reader;
    this.#revive = revive;
  }

  value(): unknown {
    const token = this.#in.next();
    if (typeof token === 'number') return isTag(token) ? this.#tagged(token) : token;
    if (typeof token === 'string' || typeof token === 'boolean' || token === null) return token;
    throw new Error('a value is missing');
  }

  begin<T>(object: T): T {
    this.#objects.push(object);
    return object;
  }

  #tagged(tag: number): unknown {
    if (tag >= Tag.Seen) return this.#leaf(tag);
    if (++this.#depth > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} levels deep`);
    const object = tag === Tag.Array ? this.#array() : tag === Tag.Record ? this.#record() : this.#object(tag);
    this.#depth--;
    return object;
  }

  #leaf(tag: number): unknown {
    switch (tag) {
      case Tag.Number:
        return this.#number();
      case Tag.NegativeZero:
        return -0;
      case Tag.Undefined:
        return undefined;
      case Tag.BigInt:
        return (this.#in.next() === true ? -1n : 1n) * BigInt(`0x${this.#string()}`);
      case Tag.Text:
        return this.#in.text(this.#count());
      case Tag.AttachedText:
        return this.#in.attachedText();
      case Tag.Seen:
        return known(this.#objects[this.#count()], 'an object');
      default:
        throw new Error(`${tag} is not a tag`);
    }
  }

  #object(tag: number): unknown {
    switch (tag) {
      case Tag.SameShape:
        return known(this.#shapes?.[this.#count()], 'a shape').read(this);
      case Tag.Object:
        // Born without a prototype it is a hash table, which spares V8 a hidden class for each new key, and has no
        // `__proto__` setter to trip.
        return Object.setPrototypeOf(this.#object(Tag.NullPrototype), Object.prototype);
      case Tag.NullPrototype:
        return this.#fields(this.begin(Object.create(null)), assign);
      case Tag.KeyedArray:
        return this.#keyedArray();
      case Tag.Map: {
        const map = this.begin(new Map());
        for (let left = this.#count(); left > 0; left -= 2) map.set(this.value(), this.value());
        return map;
      }
      case Tag.Set: {
        const set = this.begin(new Set());
        for (let left = this.#count(); left > 0; left--) set.add(this.value());
        return set;
      }
      case Tag.Date:
        return this.begin(new Date(this.#number(this.value() ?? null)));
      case Tag.RegExp:
        return this.begin(new RegExp(this.#string(), this.#string()));
      case Tag.Boxed: {
        const primitive = this.value();
        if (Object(primitive) === primitive) throw new Error('a primitive is missing');
        return this.begin(Object(primitive));
      }
      case Tag.Binary:
        return this.begin(known(BINARY_TYPES.get(this.#string()), 'a binary type')(this.#in.bytes()));
      case Tag.Error:
        return this.#error();
      case Tag.Instance:
        return this.#instance();
      case Tag.Portable: {
        const number = this.#objects.push(undefined) - 1;
        return (this.#objects[number] = this.#revive(this.value()));
      }
      default:
        throw new Error(`${tag} is not a tag`);
    }
  }

  #array(): unknown[] {
    const length = this.#count();
    this.#in.claim(length);
    const array = this.begin(new Array<unknown>(length));
    for (let i = 0; i < length; i++) array[i] = this.value();
    return array;
  }

  #keyedArray(): unknown[] {
    const length = this.#count();
    // At the greatest length V8 stores only the items that exist, and goes on doing so when the length shrinks.
    const array = this.#fields(this.begin(new Array<unknown>(MAX_ARRAY_LENGTH)), define);
    array.length = length;
    return array;
  }

  #record(): object {
    const count = this.#count();
    if (count > MAX_WORDS) throw new Error('a shape is too long');
    for (let i = 0; i < count; i++) words[i] = this.#number();
    const shape = shapeOfWords(words, count);
    if (this.#shapes === undefined) this.#shapes = [shape];
    else this.#shapes.push(shape);
    return shape.read(this);
  }

  #fields<T extends object>(object: T, set: (object: object, key: string, value: unknown) => void): T {
    for (let token = this.#in.next(); token !== null; token = this.#in.next()) {
      const key = this.#string(token);
      prepareForKey(object, key);
      set(object, key, this.value());
    }
    return object;
  }

  #instance(): object {
    const name = this.#string();
    const prototype = registeredPrototype(name);
    if (prototype === undefined) {
      throw new Error(
        `the class ${JSON.stringify(name)} is not registered on this thread; call registerClass here too`,
      );
    }
    const tag = this.#in.next();
    if (typeof tag !== 'number' || tag >= Tag.Seen || tag <= Tag.Error) throw new Error('an instance has no base');
    return this.#fields(
      Object.setPrototypeOf(tag === Tag.Array ? this.#array() : this.#object(tag), prototype),
      define,
    );
  }

  #error(): Error {
    const type = this.#string();
    const create = known(ERROR_TYPES.get(type), 'an error type');
    const error = this.begin(create(type === 'DOMException' ? this.#string() : undefined));
    // The sender's stack takes its place; deleting this one saves formatting it.
    delete error.stack;
    // An error always crosses: where its class is not registered, it arrives as its built-in type.
    const name = this.value();
    const prototype = typeof name === 'string' ? registeredPrototype(name) : undefined;
    if (prototype !== undefined) Object.setPrototypeOf(error, prototype);
    this.#fields(error, defineHidden);
    return this.#fields(error, define);
  }

  #count(): number {
    const count = this.#in.next();
    if (typeof count !== 'number' || count >>> 0 !== count) throw new Error('a count is missing');
    return count;
  }

  #number(token = this.#in.next()): number {
    if (typeof token !== 'number') throw new Error('a number is missing');
    return token;
  }

  #string(token = this.#in.next()): string {
    if (typeof token === 'string') return token;
    if (token === Tag.Text || token === Tag.AttachedText) return this.#leaf(token) as string;
    throw new Error('a string is missing');
  }
}

function known<T>(found: T | undefined, what: string): T {
  if (found === undefined) throw new Error(`it refers to ${what} that is not known`);
  return found;
}

/** V8 would make room for every index below a new one, up to kilobytes for one key, unless it has seen a huge one. */
function prepareForKey(object: object, key: string): void {
  const isFarIndex = key.charCodeAt(0) <= 0x39 && Number(key) > 32;
  if (!isFarIndex || Array.isArray(object) || ArrayBuffer.isView(object) || Object.hasOwn(object, MAX_ARRAY_LENGTH - 1))
    return;
  define(object, `${MAX_ARRAY_LENGTH - 1}`, undefined);
  Reflect.deleteProperty(object, MAX_ARRAY_LENGTH - 1);
}

function assign(object: object, key: string, value: unknown): void {
  (object as Record<string, unknown>)[key] = value;
}

function define(object: object, key: string, value: unknown): void {
  Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

function defineHidden(object: object, key: string, value: unknown): void {
  Object.defineProperty(object, key, { value, writable: true, enumerable: false, configurable: true });
}
