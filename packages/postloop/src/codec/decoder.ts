import { isUint8Array } from 'node:util/types';
import { BINARY_TYPES, copyToOwnBuffer } from './binary.js';
import { registeredPrototype } from './classes.js';
import { ERROR_TYPES, isTag, MAX_DEPTH, Tag } from './format.js';
import { type RecordSource, type Shape, shapeOfWords } from './shapes.js';

/** Turns a portable's description back into an object. */
export type Revive = (description: unknown) => unknown;

const MAX_ARRAY_LENGTH = 2 ** 32 - 1;

/** Rebuilds a value from tokens that nothing has checked yet. It throws plain errors that say what is wrong. */
export class Decoder implements RecordSource {
  readonly #tokens: readonly unknown[];
  readonly #attachments: readonly ArrayBuffer[];
  readonly #revive: Revive;
  #position = 0;
  #attached = 0;
  #depth = 0;
  /** Items that arrays may still declare. Each takes a token, so nested arrays cannot all claim the same ones. */
  #room: number;
  readonly #objects: unknown[] = [];
  #shapes: Map<number, Shape> | undefined;

  constructor(tokens: readonly unknown[], attachments: readonly ArrayBuffer[], revive: Revive) {
    this.#tokens = tokens;
    this.#attachments = attachments;
    this.#revive = revive;
    this.#room = tokens.length;
  }

  whole(): unknown {
    const value = this.value();
    if (this.#position !== this.#tokens.length) throw new Error('data follows its end');
    if (this.#attached !== this.#attachments.length) throw new Error('an attachment is left over');
    return value;
  }

  value(): unknown {
    const token = this.#tokens[this.#position++];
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
        return expect(this.#tokens[this.#position++], 'number');
      case Tag.NegativeZero:
        return -0;
      case Tag.Undefined:
        return undefined;
      case Tag.BigInt:
        return (this.#tokens[this.#position++] === true ? -1n : 1n) * BigInt(`0x${this.#string()}`);
      case Tag.Latin1:
        return this.#text('latin1');
      case Tag.Utf16:
        return this.#text('utf16le');
      case Tag.Seen:
        return known(this.#objects[this.#count()], 'an object');
      default:
        throw new Error(`${tag} is not a tag`);
    }
  }

  #object(tag: number): unknown {
    switch (tag) {
      case Tag.SameShape:
        return known(this.#shapes?.get(this.#count()), 'a shape').read(this);
      case Tag.Object:
        return this.#fields(this.begin({}), assign);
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
        return this.begin(new Date(expect(this.value(), 'number')));
      case Tag.RegExp:
        return this.begin(new RegExp(this.#string(), this.#string()));
      case Tag.Boxed:
        return this.begin(Object(this.value()));
      case Tag.Binary: {
        const wrap = known(BINARY_TYPES.get(this.#string()), 'a binary type');
        const bytes = this.#inlineBytes();
        return this.begin(wrap(bytes === undefined ? this.#attachment() : copyToOwnBuffer(bytes)));
      }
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
    if ((this.#room -= length) < 0) throw new Error('an array is longer than its data');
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
    const shape = shapeOfWords(this.#tokens, this.#position, count);
    this.#position += count;
    (this.#shapes ??= new Map()).set(this.#objects.length, shape);
    return shape.read(this);
  }

  #fields<T extends object>(object: T, set: (object: object, key: string, value: unknown) => void): T {
    for (let left = this.#count(); left > 0; left--) set(object, this.#string(), this.value());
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
    const tag = this.#tokens[this.#position++];
    if (typeof tag !== 'number' || tag >= Tag.Seen || tag <= Tag.Error) throw new Error('an instance has no base');
    return this.#fields(
      Object.setPrototypeOf(tag === Tag.Array ? this.#array() : this.#object(tag), prototype),
      define,
    );
  }

  #error(): Error {
    const error = this.begin(known(ERROR_TYPES.get(this.#string()), 'an error type')());
    // An error always crosses: where its class is not registered, it arrives as its built-in type.
    const name = this.value();
    const prototype = typeof name === 'string' ? registeredPrototype(name) : undefined;
    if (prototype !== undefined) Object.setPrototypeOf(error, prototype);
    this.#fields(error, defineHidden);
    return this.#fields(error, define);
  }

  #count(): number {
    const count = this.#tokens[this.#position++];
    if (typeof count !== 'number' || count >>> 0 !== count) throw new Error('a count is missing');
    return count;
  }

  #string(): string {
    const token = this.#tokens[this.#position++];
    if (typeof token === 'string') return token;
    if (token === Tag.Latin1 || token === Tag.Utf16) return this.#leaf(token) as string;
    throw new Error('a string is missing');
  }

  #text(encoding: BufferEncoding): string {
    return (this.#inlineBytes() ?? Buffer.from(this.#attachment())).toString(encoding);
  }

  #inlineBytes(): Buffer | undefined {
    const token = this.#tokens[this.#position++];
    if (token === null) return undefined;
    if (!isUint8Array(token)) throw new Error('bytes are missing');
    return token as Buffer;
  }

  #attachment(): ArrayBuffer {
    return known(this.#attachments[this.#attached++], 'an attachment');
  }
}

function expect(value: unknown, _type: 'number'): number {
  if (typeof value !== 'number') throw new Error('a number is missing');
  return value;
}

function known<T>(found: T | undefined, what: string): T {
  if (found === undefined) throw new Error(`it refers to ${what} that is not known`);
  return found;
}

function assign(object: object, key: string, value: unknown): void {
  if (key === '__proto__') define(object, key, value);
  else (object as Record<string, unknown>)[key] = value;
}

function define(object: object, key: string, value: unknown): void {
  Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

function defineHidden(object: object, key: string, value: unknown): void {
  Object.defineProperty(object, key, { value, writable: true, enumerable: false, configurable: true });
}
