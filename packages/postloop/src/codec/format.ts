/**
 * A payload is one MessagePack value: a lone primitive, or a flat array of tokens that lists the value depth first.
 * A token is a primitive that stands for itself, or a tag followed by its operands. msgpackr thus sees only what it
 * carries exactly. Objects are numbered in the order in which they begin, which is how `Seen` names them.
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
 * Tags are the integers that MessagePack writes as one negative byte. Among the operands, `bytes` is a binary token,
 * or null for the next attachment, and `fields` is a count and then that many keys and values.
 */
export const Tag = {
  /** number: one that would read as a tag */
  Number: -1,
  NegativeZero: -2,
  Undefined: -3,
  /** is negative, hexadecimal digits */
  BigInt: -4,
  /** bytes */
  Latin1: -5,
  /** bytes */
  Utf16: -6,
  /** object number */
  Seen: -7,
  /** length, items */
  Array: -8,
  /** length, fields: an array with holes or named properties */
  KeyedArray: -9,
  /** word count, the words of a shape, one value for each of its keys */
  Record: -10,
  /** object number of an earlier record, one value for each of its keys */
  SameShape: -11,
  /** fields */
  Object: -12,
  /** fields */
  NullPrototype: -13,
  /** size, keys and values */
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
  /** type name, class name or undefined, name, message, hidden fields, enumerable fields */
  Error: -20,
  /** class name, the object as its built-in base class would be written, further fields */
  Instance: -21,
  /** description */
  Portable: -22,
} as const;

export function isTag(token: number): boolean {
  return token < 0 && token >= Tag.Portable;
}

export const ERROR_TYPES = new Map<string, () => Error>([
  ['DOMException', () => new DOMException()],
  ['AggregateError', () => new AggregateError([])],
  ...[Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError].map(
    (Type) => [Type.name, () => new Type()] as const,
  ),
]);
