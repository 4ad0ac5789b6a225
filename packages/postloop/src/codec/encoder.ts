import { isSharedArrayBuffer } from 'node:util/types';
import { BINARY_TYPES, bytesOf, isDetached } from './binary.js';
import { builtInOf, className, registeredName } from './classes.js';
import { ERROR_TYPES, MAX_DEPTH, Tag } from './format.js';
import { ObjectNumbers } from './object-numbers.js';
import { Refusal, TooLarge } from './refusal.js';
import { shapeOfKeys } from './shapes.js';
import type { TokenWriter } from './token-writer.js';

/** An instance of a class with a method under this symbol crosses as the plain data that the method returns. */
export const PORTABLE: unique symbol = Symbol.for('postloop.portable');

type Fields = Record<string, unknown>;

const SHARED_MEMORY = 'is shared memory (a SharedArrayBuffer), but a message is a copy; copy it to an ArrayBuffer';

let encodings = 0;

/** The one walk over a value. Each property that is written is read once, so what was checked is what is sent. */
export class Encoder {
  private readonly out: TokenWriter;
  /** Marks the shapes written so far. A new one forgets them all. */
  private id = ++encodings;
  private depth = 0;
  private shapes = 0;
  private readonly objects = new ObjectNumbers();
  /** The portables whose descriptions are being written. */
  private describing: Set<object> | undefined;

  constructor(out: TokenWriter) {
    this.out = out;
  }

  /** A list of arguments is known to be a plain array, which spares the checks. */
  arguments(list: readonly unknown[]): void {
    this.objects.meet(list);
    this.depth++;
    this.list(Tag.Array, list);
  }

  value(value: unknown): void {
    if (typeof value === 'string') this.out.string(value);
    else if (typeof value === 'number') this.out.number(value);
    else if (typeof value === 'boolean') this.out.boolean(value);
    else if (value === null) this.out.tag(Tag.Null);
    else if (typeof value === 'object' || typeof value === 'function') this.object(value);
    else if (value === undefined) this.out.tag(Tag.Undefined);
    else if (typeof value === 'bigint') this.bigint(value);
    else throw new Refusal('is a symbol, which cannot be sent; use a string');
  }

  private bigint(value: bigint): void {
    this.out.tag(Tag.BigInt);
    this.out.boolean(value < 0n);
    this.out.string((value < 0n ? -value : value).toString(16));
  }

  private object(value: object): void {
    const number = this.objects.meet(value);
    if (number >= 0) return this.seen(value, number);
    if (++this.depth > MAX_DEPTH) throw new Refusal(`is nested more than ${MAX_DEPTH} levels deep; flatten it`);
    this.out.noteTransfer(value);
    const isArray = isBareArray(value);
    const prototype = isArray ? null : (Object.getPrototypeOf(value) as object | null);
    if (isArray) this.array(value);
    else if (typeof value === 'function') throw new Refusal('is a function, which cannot be sent; pass data or a ref');
    else if (prototype === Object.prototype) this.record(value);
    else if (prototype === null) this.keyed(Tag.NullPrototype, value);
    else if (PORTABLE in value) this.portable(value, (value[PORTABLE] as () => unknown)());
    else this.instance(value, prototype);
    this.depth--;
  }

  private seen(value: object, number: number): void {
    if (this.describing?.has(value)) throw new Refusal('is part of its own description');
    this.out.repeat(number);
  }

  private record(record: object): void {
    const keys = Object.keys(record);
    const shape = shapeOfKeys(keys);
    if (shape === undefined) return this.keyed(Tag.Object, record, keys);
    if (shape.writtenBy === this.id) {
      this.out.pair(Tag.SameShape, shape.number);
    } else {
      this.out.pair(Tag.Record, shape.words.length);
      this.out.words(shape.words);
      shape.writtenBy = this.id;
      shape.number = this.shapes++;
    }
    let i = 0;
    try {
      // V8 reads a property fastest inside for-in. The second loop is for a record that a getter has changed.
      for (const key in record) {
        if (key !== keys[i]) break;
        this.value((record as Fields)[key]);
        i++;
      }
      for (; i < keys.length; i++) this.value((record as Fields)[keys[i]!]);
    } catch (thrown) {
      throw Refusal.from(thrown).underKey(keys[i]!);
    }
  }

  private array(array: readonly unknown[]): void {
    if (this.isPlainList(array)) return this.list(Tag.Array, array);
    this.out.pair(Tag.KeyedArray, array.length);
    this.fields(array, Object.keys(array));
  }

  /** Whether an array has neither holes nor named properties. */
  private isPlainList(array: readonly unknown[]): boolean {
    const { length } = array;
    // Counting values is the cheaper test for a long array, and is sound once holes are ruled out.
    if (length > 8 && !Array.prototype.includes.call(array, undefined)) {
      this.out.expect(length);
      return Object.values(array).length === length;
    }
    const keys = Object.keys(array);
    return keys.length === length && (length === 0 || keys[length - 1] === String(length - 1));
  }

  private list(tag: Tag, items: readonly unknown[]): void {
    const { length } = items;
    this.out.expect(length);
    this.out.pair(tag, length);
    let i = 0;
    try {
      for (; i < length; i++) this.value(items[i]);
    } catch (thrown) {
      throw Refusal.from(thrown).under(stepInto(tag, i));
    }
  }

  private keyed(tag: Tag, object: object, keys = Object.keys(object)): void {
    this.out.tag(tag);
    this.fields(object, keys);
  }

  private fields(object: object, keys: readonly string[]): void {
    for (const key of keys) {
      this.out.string(key);
      try {
        this.value((object as Fields)[key]);
      } catch (thrown) {
        throw Refusal.from(thrown).underKey(key);
      }
    }
    this.out.tag(Tag.Null);
  }

  private portable(portable: object, description: unknown): void {
    this.out.tag(Tag.Portable);
    (this.describing ??= new Set()).add(portable);
    try {
      this.value(description);
    } finally {
      this.describing.delete(portable);
    }
  }

  private instance(value: object, prototype: object): void {
    const builtIn = builtInOf(prototype);
    const { type } = builtIn;
    if (ERROR_TYPES.has(type)) return this.error(value as Error, type, prototype);
    if (builtIn.prototype === prototype) return this.builtIn(value, type);
    const name = registeredName(prototype);
    if (name === undefined) {
      const found = className(prototype) || 'an unnamed class';
      throw new Refusal(`is an instance of ${found}, which is not registered; call registerClass or send plain data`);
    }
    this.out.tag(Tag.Instance);
    this.out.string(name);
    // Fields are defined once the prototype is in place, apart from those that the built-in part holds.
    if (type === 'Object') this.keyed(Tag.Object, value, []);
    else this.builtIn(value, type);
    const indexed = type === 'Array' || type === 'String' || ArrayBuffer.isView(value);
    this.fields(value, type === 'Array' ? [] : Object.keys(value).slice(indexed ? (value as []).length : 0));
  }

  /** Calls the built-in methods themselves, which a subclass cannot override and which throw on an imitation. */
  private builtIn(value: object, type: string): void {
    switch (type) {
      case 'Object':
        return this.record(value);
      case 'Array':
        if (Array.isArray(value)) return this.array(value);
        break;
      case 'Map': {
        const entries: unknown[] = [];
        Map.prototype.forEach.call(value, (item, key) => entries.push(key, item));
        return this.list(Tag.Map, entries);
      }
      case 'Set':
        return this.list(Tag.Set, [...Set.prototype.values.call(value)]);
      case 'Date':
        this.out.tag(Tag.Date);
        return this.out.number(Date.prototype.getTime.call(value));
      case 'RegExp': {
        const { source, flags } = new RegExp(value as RegExp);
        this.out.tag(Tag.RegExp);
        this.out.string(source);
        return this.out.string(flags);
      }
      case 'Boolean':
      case 'Number':
      case 'String':
      case 'BigInt':
        this.out.tag(Tag.Boxed);
        return this.value(Reflect.apply(globalThis[type].prototype.valueOf, value, []));
      case 'SharedArrayBuffer':
        throw new Refusal(SHARED_MEMORY);
      case 'Promise':
        throw new Refusal('is a promise, which cannot be sent; await it first');
      default:
        if (BINARY_TYPES.has(type)) return this.binary(value as ArrayBuffer | ArrayBufferView, type);
    }
    throw new Refusal(`is an instance of ${type}, which cannot be sent; send plain data`);
  }

  private binary(value: ArrayBuffer | ArrayBufferView, type: string): void {
    const buffer = ArrayBuffer.isView(value) ? value.buffer : value;
    if (isSharedArrayBuffer(buffer)) throw new Refusal(SHARED_MEMORY);
    if (isDetached(buffer)) throw new Refusal('is detached: its bytes were transferred earlier');
    if (buffer === value && buffer.resizable) throw new Refusal('is a resizable ArrayBuffer; send a view of it');
    this.out.tag(Tag.Binary);
    this.out.string(type);
    this.out.bytes(bytesOf(value));
  }

  private error(error: Error, type: string, prototype: object | null): void {
    let name: string | undefined;
    for (; prototype !== null && name === undefined; prototype = Object.getPrototypeOf(prototype)) {
      name = registeredName(prototype);
    }
    this.out.tag(Tag.Error);
    this.out.string(type);
    if (type === 'DOMException') this.out.string(error.name);
    this.value(name);
    const enumerable = Object.keys(error);
    const hidden = new Set(['name', 'message', 'stack', ...Object.getOwnPropertyNames(error)]);
    for (const key of enumerable) hidden.delete(key);
    this.fieldsThatCan(error, hidden);
    this.fieldsThatCan(error, enumerable);
  }

  /** An error always crosses, so a field that cannot is left out. */
  private fieldsThatCan(error: object, keys: Iterable<string>): void {
    for (const key of keys) {
      const takeBack = this.out.checkpoint();
      const [depth, shapes, objects] = [this.depth, this.shapes, this.objects.count];
      try {
        this.out.string(key);
        this.value((error as Fields)[key]);
      } catch (thrown) {
        if (thrown instanceof TooLarge) throw thrown;
        takeBack();
        this.objects.forgetFrom(objects);
        this.shapes = shapes;
        this.depth = depth;
        this.id = ++encodings;
      }
    }
    this.out.tag(Tag.Null);
  }
}

/** Once V8 has read an array's length it knows its prototype, and need not call out for it. */
function isBareArray(value: object): value is unknown[] {
  return Array.isArray(value) && value.length >= 0 && Object.getPrototypeOf(value) === Array.prototype;
}

function stepInto(tag: Tag, index: number): string {
  if (tag === Tag.Map) return `.${index % 2 === 0 ? 'keys' : 'values'}()[${index >> 1}]`;
  return tag === Tag.Set ? `.values()[${index}]` : `[${index}]`;
}
