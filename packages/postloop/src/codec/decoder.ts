import { BINARY_TYPES } from './binary.js';
import { registeredPrototype } from './classes.js';
import { ERROR_TYPES, MAX_DEPTH, Tag } from './format.js';
import type { RecordSource, Shape } from './shapes.js';
import type { TokenReader } from './token-reader.js';

/** Turns a portable's description back into an object. */
export type Revive = (description: unknown) => unknown;

const MAX_ARRAY_LENGTH = 2 ** 32 - 1;

/** Rebuilds a value from tokens that nothing has checked yet. It throws plain errors that say what is wrong. */
export class Decoder implements RecordSource {
  private readonly in: TokenReader;
  private readonly revive: Revive;
  private depth = 0;
  /** By number, if the payload refers to any twice. */
  private readonly objects: unknown[] | undefined;
  private shapes: Shape[] | undefined;

  constructor(reader: TokenReader, revive: Revive) {
    this.in = reader;
    this.revive = revive;
    this.objects = reader.hasRepeats ? [] : undefined;
  }

  value(): unknown {
    const tag = this.in.tag();
    if (tag < Tag.Latin1) return tag;
    if (tag < Tag.Int) return this.in.string(tag);
    if (tag <= Tag.Float) return this.in.number(tag);
    if (tag <= Tag.False) return tag === Tag.True;
    if (tag < Tag.Array) return this.leaf(tag);
    if (++this.depth > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} levels deep`);
    const object = tag === Tag.Array ? this.array() : tag === Tag.Record ? this.record() : this.object(tag);
    this.depth--;
    return object;
  }

  begin<T>(object: T): T {
    this.objects?.push(object);
    return object;
  }

  private leaf(tag: Tag): unknown {
    switch (tag) {
      case Tag.Null:
        return null;
      case Tag.Undefined:
        return undefined;
      case Tag.BigInt:
        return (this.in.tag() === Tag.True ? -1n : 1n) * BigInt(`0x${this.in.string()}`);
      case Tag.Text:
      case Tag.AttachedText:
        return this.in.string(tag);
      case Tag.Seen:
        return known(this.objects?.[this.in.count()], 'an object');
      default:
        throw new Error(`${tag} is not a tag`);
    }
  }

  private object(tag: Tag): unknown {
    switch (tag) {
      case Tag.SameShape:
        return known(this.shapes?.[this.in.count()], 'a shape').read(this);
      case Tag.Object:
        // Born without a prototype it is a hash table, which spares V8 a hidden class for each new key, and has no
        // `__proto__` setter to trip.
        return Object.setPrototypeOf(this.object(Tag.NullPrototype), Object.prototype);
      case Tag.NullPrototype:
        return this.fields(this.begin(Object.create(null)), assign);
      case Tag.KeyedArray:
        return this.keyedArray();
      case Tag.Map: {
        const map = this.begin(new Map());
        for (let left = this.in.count(); left > 0; left -= 2) map.set(this.value(), this.value());
        return map;
      }
      case Tag.Set: {
        const set = this.begin(new Set());
        for (let left = this.in.count(); left > 0; left--) set.add(this.value());
        return set;
      }
      case Tag.Date:
        return this.begin(new Date(this.in.number()));
      case Tag.RegExp:
        return this.begin(new RegExp(this.in.string(), this.in.string()));
      case Tag.Boxed: {
        const primitive = this.value();
        if (Object(primitive) === primitive) throw new Error('a primitive is missing');
        return this.begin(Object(primitive));
      }
      case Tag.Binary:
        return this.begin(known(BINARY_TYPES.get(this.in.string()), 'a binary type')(this.in.buffer()));
      case Tag.Error:
        return this.error();
      case Tag.Instance:
        return this.instance();
      case Tag.Portable: {
        const { objects = [] } = this;
        const number = objects.push(undefined) - 1;
        return (objects[number] = this.revive(this.value()));
      }
      default:
        throw new Error(`${tag} is not a tag`);
    }
  }

  private array(): unknown[] {
    const length = this.in.count();
    this.in.claim(length);
    const array = this.begin(new Array<unknown>(length));
    for (let i = 0; i < length; i++) array[i] = this.value();
    return array;
  }

  private keyedArray(): unknown[] {
    const length = this.in.count();
    // At the greatest length V8 stores only the items that exist, and goes on doing so when the length shrinks.
    const array = this.fields(this.begin(new Array<unknown>(MAX_ARRAY_LENGTH)), define);
    array.length = length;
    return array;
  }

  private record(): object {
    const shape = this.in.shape();
    if (this.shapes === undefined) this.shapes = [shape];
    else this.shapes.push(shape);
    return shape.read(this);
  }

  private fields<T extends object>(object: T, set: (object: object, key: string, value: unknown) => void): T {
    for (let tag = this.in.tag(); tag !== Tag.Null; tag = this.in.tag()) {
      const key = this.in.string(tag);
      prepareForKey(object, key);
      set(object, key, this.value());
    }
    return object;
  }

  private instance(): object {
    const name = this.in.string();
    const prototype = registeredPrototype(name);
    if (prototype === undefined) {
      throw new Error(
        `the class ${JSON.stringify(name)} is not registered on this thread; call registerClass here too`,
      );
    }
    const tag = this.in.tag();
    if (tag < Tag.Array || tag >= Tag.Error) throw new Error('an instance has no base');
    return this.fields(Object.setPrototypeOf(tag === Tag.Array ? this.array() : this.object(tag), prototype), define);
  }

  private error(): Error {
    const type = this.in.string();
    const create = known(ERROR_TYPES.get(type), 'an error type');
    const error = this.begin(create(type === 'DOMException' ? this.in.string() : undefined));
    // The sender's stack takes its place; deleting this one saves formatting it.
    delete error.stack;
    // An error always crosses: where its class is not registered, it arrives as its built-in type.
    const name = this.value();
    const prototype = typeof name === 'string' ? registeredPrototype(name) : undefined;
    if (prototype !== undefined) Object.setPrototypeOf(error, prototype);
    this.fields(error, defineHidden);
    return this.fields(error, define);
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
