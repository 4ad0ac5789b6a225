import { isSharedArrayBuffer } from 'node:util/types';
import { BINARY_TYPES, isDetached } from './binary.js';
import { builtInOf, className, registeredName } from './classes.js';
import { ERROR_TYPES, MAX_DEPTH, Tag } from './format.js';
import { Refusal, TooLarge } from './refusal.js';
import { shapeOfKeys } from './shapes.js';
import { TokenWriter } from './tokens.js';

/** An object with a method under this symbol crosses as the plain data that the method returns. */
export const PORTABLE: unique symbol = Symbol.for('postloop.portable');

type Fields = Record<string, unknown>;

/** Up to this many objects, a scan finds a repeated one sooner than a Map does. */
const MAX_SCANNED = 24;
const SHARED_MEMORY = 'is shared memory (a SharedArrayBuffer), but a message is a copy; copy it to an ArrayBuffer';

let encodings = 0;

/** The one walk over a value. Each property that is written is read once, so what was checked is what is sent. */
export class Encoder extends TokenWriter {
  /** Marks the shapes written so far. A new one forgets them all. */
  #id = ++encodings;
  #depth = 0;
  readonly #objects: object[] = [];
  #numbers: Map<object, number> | undefined;
  /** The portables whose descriptions are being written. */
  #describing: Set<object> | undefined;

  value(value: unknown): void {
    if (typeof value === 'string') this.string(value);
    else if (typeof value === 'number') this.number(value);
    else if (typeof value === 'boolean' || value === null) this.tokens.push(value);
    else if (typeof value === 'object' || typeof value === 'function') this.#object(value);
    else if (value === undefined) this.tokens.push(Tag.Undefined);
    else if (typeof value === 'bigint') this.#bigint(value);
    else throw new Refusal('is a symbol, which cannot be sent; use a string');
  }

  #bigint(value: bigint): void {
    this.tokens.push(Tag.BigInt, value < 0n);
    this.string((value < 0n ? -value : value).toString(16));
  }

  #object(value: object): void {
    if (this.#writeIfSeen(value)) return;
    if (++this.#depth > MAX_DEPTH) throw new Refusal(`is nested more than ${MAX_DEPTH} levels deep; flatten it`);
    this.noteTransfer(value);
    const describe = (value as { [PORTABLE]?: unknown })[PORTABLE];
    if (typeof describe === 'function') {
      this.#portable(value, describe.call(value));
    } else {
      const prototype = Object.getPrototypeOf(value) as object | null;
      if (typeof value === 'function') throw new Refusal('is a function, which cannot be sent; pass data or a ref');
      else if (prototype === Object.prototype) this.#record(value);
      else if (prototype === Array.prototype && Array.isArray(value)) this.#array(value);
      else if (prototype === null) this.#keyed(Tag.NullPrototype, value);
      else this.#instance(value, prototype);
    }
    this.#depth--;
  }

  /** Gives a new object the next number. */
  #writeIfSeen(value: object): boolean {
    const objects = this.#objects;
    if (objects.length === MAX_SCANNED) this.#numbers ??= new Map(objects.map((object, i) => [object, i]));
    const number = this.#numbers === undefined ? objects.indexOf(value) : (this.#numbers.get(value) ?? -1);
    if (number < 0) {
      this.#numbers?.set(value, objects.length);
      objects.push(value);
      return false;
    }
    if (this.#describing?.has(value)) throw new Refusal('is part of its own description');
    this.tokens.push(Tag.Seen, number);
    return true;
  }

  #record(record: object): void {
    const keys = Object.keys(record);
    const shape = shapeOfKeys(keys);
    if (shape === undefined) return this.#keyed(Tag.Object, record, keys);
    if (shape.writtenBy === this.#id) {
      this.tokens.push(Tag.SameShape, shape.writtenAt);
    } else {
      const { words } = shape;
      this.tokens.push(Tag.Record, words.length);
      for (let i = 0; i < words.length; i++) this.tokens.push(words[i]);
      shape.writtenBy = this.#id;
      shape.writtenAt = this.#objects.length - 1;
    }
    this.reserve(0);
    let i = 0;
    try {
      for (; i < keys.length; i++) this.value((record as Fields)[keys[i]!]);
    } catch (thrown) {
      throw Refusal.from(thrown).underKey(keys[i]!);
    }
  }

  #array(array: readonly unknown[]): void {
    if (isPlainList(array)) return this.#list(Tag.Array, array, (i) => `[${i}]`);
    this.tokens.push(Tag.KeyedArray);
    this.#keyed(array.length, array);
  }

  #list(tag: number, items: readonly unknown[], step: (index: number) => string): void {
    const { length } = items;
    this.reserve(length);
    this.reserve(-length);
    this.tokens.push(tag, length);
    let i = 0;
    try {
      for (; i < length; i++) this.value(items[i]);
    } catch (thrown) {
      throw Refusal.from(thrown).under(step(i));
    }
  }

  #keyed(first: number, object: object, keys = Object.keys(object)): void {
    this.tokens.push(first);
    this.#fields(object, keys);
  }

  #fields(object: object, keys: readonly string[]): void {
    this.tokens.push(keys.length);
    for (const key of keys) {
      this.string(key);
      try {
        this.value((object as Fields)[key]);
      } catch (thrown) {
        throw Refusal.from(thrown).underKey(key);
      }
    }
  }

  #portable(portable: object, description: unknown): void {
    this.tokens.push(Tag.Portable);
    (this.#describing ??= new Set()).add(portable);
    try {
      this.value(description);
    } finally {
      this.#describing.delete(portable);
    }
  }

  #instance(value: object, prototype: object): void {
    const builtIn = builtInOf(prototype);
    const { type } = builtIn;
    if (ERROR_TYPES.has(type)) return this.#error(value as Error, type, prototype);
    if (builtIn.prototype === prototype) return this.#builtIn(value, type);
    const name = registeredName(prototype);
    if (name === undefined) {
      const found = className(prototype) || 'an unnamed class';
      throw new Refusal(`is an instance of ${found}, which is not registered; call registerClass or send plain data`);
    }
    this.tokens.push(Tag.Instance);
    this.string(name);
    // Fields are defined once the prototype is in place, apart from those that the built-in part holds.
    if (type === 'Object') this.tokens.push(Tag.Object, 0);
    else this.#builtIn(value, type);
    const indexed = type === 'Array' || type === 'String' || ArrayBuffer.isView(value);
    this.#fields(value, type === 'Array' ? [] : Object.keys(value).slice(indexed ? (value as []).length : 0));
  }

  /** Calls the built-in methods themselves, which a subclass cannot override and which throw on an imitation. */
  #builtIn(value: object, type: string): void {
    switch (type) {
      case 'Object':
        return this.#record(value);
      case 'Array':
        if (Array.isArray(value)) return this.#array(value);
        break;
      case 'Map': {
        const entries: unknown[] = [];
        Map.prototype.forEach.call(value, (item, key) => entries.push(key, item));
        return this.#list(Tag.Map, entries, (i) => `.${i % 2 === 0 ? 'keys' : 'values'}()[${i >> 1}]`);
      }
      case 'Set':
        return this.#list(Tag.Set, [...Set.prototype.values.call(value)], (i) => `.values()[${i}]`);
      case 'Date':
        this.tokens.push(Tag.Date);
        return this.number(Date.prototype.getTime.call(value));
      case 'RegExp': {
        const { source, flags } = new RegExp(value as RegExp);
        this.tokens.push(Tag.RegExp);
        this.string(source);
        return this.string(flags);
      }
      case 'Boolean':
      case 'Number':
      case 'String':
      case 'BigInt':
        this.tokens.push(Tag.Boxed);
        return this.value(Reflect.apply(globalThis[type].prototype.valueOf, value, []));
      case 'SharedArrayBuffer':
        throw new Refusal(SHARED_MEMORY);
      case 'Promise':
        throw new Refusal('is a promise, which cannot be sent; await it first');
      default:
        if (BINARY_TYPES.has(type)) return this.#binary(value as ArrayBuffer | ArrayBufferView, type);
    }
    throw new Refusal(`is an instance of ${type}, which cannot be sent; send plain data`);
  }

  #binary(value: ArrayBuffer | ArrayBufferView, type: string): void {
    const buffer = ArrayBuffer.isView(value) ? value.buffer : value;
    if (isSharedArrayBuffer(buffer)) throw new Refusal(SHARED_MEMORY);
    if (isDetached(buffer)) throw new Refusal('is detached: its bytes were transferred earlier');
    if (buffer === value && buffer.resizable) throw new Refusal('is a resizable ArrayBuffer; send a view of it');
    this.tokens.push(Tag.Binary, type);
    this.bytes(value);
  }

  #error(error: Error, type: string, prototype: object | null): void {
    let name: string | undefined;
    for (; prototype !== null && name === undefined; prototype = Object.getPrototypeOf(prototype)) {
      name = registeredName(prototype);
    }
    this.tokens.push(Tag.Error, type);
    this.value(name);
    const enumerable = Object.keys(error);
    const hidden = new Set(['name', 'message', 'stack', ...Object.getOwnPropertyNames(error)]);
    for (const key of enumerable) hidden.delete(key);
    this.#fieldsThatCan(error, hidden);
    this.#fieldsThatCan(error, enumerable);
  }

  /** An error always crosses, so a field that cannot is left out. */
  #fieldsThatCan(error: object, keys: Iterable<string>): void {
    const countAt = this.tokens.push(0) - 1;
    let count = 0;
    for (const key of keys) {
      const [takeBack, depth, objects] = [this.checkpoint(), this.#depth, this.#objects.length];
      try {
        this.string(key);
        this.value((error as Fields)[key]);
        count++;
      } catch (thrown) {
        if (thrown instanceof TooLarge) throw thrown;
        takeBack();
        for (const dropped of this.#objects.splice(objects)) this.#numbers?.delete(dropped);
        this.#depth = depth;
        this.#id = ++encodings;
      }
    }
    this.tokens[countAt] = count;
  }
}

/** Whether an array has neither holes nor named properties. Listing values is the cheaper test for a long one. */
function isPlainList(array: readonly unknown[]): boolean {
  const { length } = array;
  if (length > 8 && !Array.prototype.includes.call(array, undefined)) return Object.values(array).length === length;
  const keys = Object.keys(array);
  return keys.length === length && (length === 0 || keys[length - 1] === `${length - 1}`);
}
