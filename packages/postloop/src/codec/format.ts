/**
 * An encoded value: a list of tokens that spells it depth first. A token is a primitive that stands for itself, or a
 * tag followed by its operands. Objects are numbered in the order in which they begin, which is how `Seen` names them.
 */
export interface Payload {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
  /** Whole buffers that travel beside the bytes, in the order in which the tokens use them. */
  readonly attachments: readonly ArrayBuffer[];
}

export const NO_ATTACHMENTS: readonly ArrayBuffer[] = Object.freeze([]);

/** The most objects that may enclose one another. It keeps both walks well inside a thread's stack. */
export const MAX_DEPTH = 1000;

/**
 * Tags are integers that MessagePack writes as one negative byte. Among the operands, `bytes` is a binary token, or
 * null for the next attachment, and `fields` is keys and values in turn, up to a null.
 */
export const Tag = {
  /** a number that would read as a tag */
  Number: -1,
  NegativeZero: -2,
  Undefined: -3,
  /** is negative, hexadecimal digits */
  BigInt: -4,
  /** length: the next characters of the payload's text */
  Text: -5,
  /** is wide: the next attachment, as a string */
  AttachedText: -6,
  /** object number */
  Seen: -7,
  /** length, items */
  Array: -8,
  /** length, fields: an array with holes or named properties */
  KeyedArray: -9,
  /** word count, the words of a new shape, one value for each of its keys */
  Record: -10,
  /** shape number, one value for each of its keys */
  SameShape: -11,
  /** fields */
  Object: -12,
  /** fields */
  NullPrototype: -13,
  /** twice the size, keys and values in turn */
  Map: -14,
  /** size, items */
  Set: -15,
  /** time */
  Date: -16,
  /** source, flags */
  RegExp: -17,
  /** primitive */
  Boxed: -18,
  /** type name, bytes */
  Binary: -19,
  /** type name, a DOMException's name, class name or undefined, hidden fields, enumerable fields */
  Error: -20,
  /** class name, the object as its built-in base class would be written, further fields */
  Instance: -21,
  /** description */
  Portable: -22,
} as const;

export function isTag(token: number): boolean {
  return token < 0 && token >= Tag.Portable;
}

export const ERROR_TYPES = new Map<string, (name?: string) => Error>([
  ['DOMException', (name) => new DOMException('', name)],
  ['AggregateError', () => new AggregateError([])],
  ...[Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError].map(
    (Type) => [Type.name, () => new Type()] as const,
  ),
]);
