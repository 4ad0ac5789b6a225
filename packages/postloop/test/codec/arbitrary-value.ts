import fc from 'fast-check';

const codeUnit = fc.integer({ min: 0, max: 0xffff }).map((code) => String.fromCharCode(code));
const awkward = fc.constantFrom('a', 'é', '\0', '\ufeff', '\ud800', '\udfff', '世', '😀');
const shortString = fc.oneof(fc.string(), fc.string({ unit: codeUnit }), fc.string({ unit: awkward, maxLength: 40 }));
const string = fc.oneof(
  { weight: 20, arbitrary: shortString },
  { weight: 1, arbitrary: fc.tuple(shortString, fc.nat(3000)).map(([text, times]) => text.repeat(times)) },
);

// An own `constructor` key is left to the examples: jest's toStrictEqual compares that property by identity.
const key = fc
  .oneof(shortString, fc.constantFrom('a', 'b', 'id', '__proto__', 'toString', 'then', '0', '999', '4294967294'))
  .filter((name) => name !== 'constructor');

const bytes = fc.oneof(
  { weight: 10, arbitrary: fc.uint8Array() },
  { weight: 1, arbitrary: fc.nat(40_000).map((length) => Uint8Array.from({ length }, (_, i) => i * 7)) },
);

const binary = fc.oneof(
  bytes,
  bytes.map((data) => Buffer.from(data)),
  bytes.map((data) => data.subarray(1)),
  bytes.map((data) => data.buffer),
  bytes.map((data) => new DataView(data.buffer)),
  fc.int8Array(),
  fc.uint8ClampedArray(),
  fc.int16Array(),
  fc.uint16Array(),
  fc.int32Array(),
  fc.uint32Array(),
  fc.float32Array(),
  fc.float64Array(),
  fc.bigInt64Array(),
  fc.bigUint64Array(),
);

const boxable = fc.oneof(fc.boolean(), fc.integer({ min: -40, max: 300 }), fc.maxSafeInteger(), fc.double(), string);

const leaf = fc.oneof(
  { weight: 6, arbitrary: boxable },
  { weight: 2, arbitrary: binary },
  fc.constantFrom(null, undefined, -0, NaN),
  fc.bigInt(),
  boxable.map((primitive) => Object(primitive)),
  fc.date({ noInvalidDate: true }),
  fc
    .tuple(fc.constantFrom('', 'a+/b', '^\\p{L}$', '\ud800'), fc.constantFrom('', 'gi', 'dsuy'))
    .map((parts) => new RegExp(...parts)),
);

function withFields<T extends object>(object: T, fields: [string, unknown][]): T {
  for (const [name, value] of fields) {
    Object.defineProperty(object, name, { value, writable: true, enumerable: true, configurable: true });
  }
  return object;
}

/**
 * Any value that a message may hold, apart from refs and registered classes. Each arrives `toStrictEqual` to itself,
 * which is why invalid dates, which equal nothing, are left out.
 */
export const arbitraryValue: fc.Arbitrary<unknown> = fc.letrec((tie) => {
  const value = tie('value');
  const list = fc.array(value, { maxLength: 5 });
  const fields = fc.array(fc.tuple(key, value), { maxLength: 5 });
  const errorType = fc.constantFrom(Error, TypeError, RangeError, SyntaxError);
  return {
    value: fc.oneof(
      { maxDepth: 4, depthSize: 'medium' },
      { weight: 4, arbitrary: leaf },
      list,
      fc.sparseArray(value, { maxLength: 50, maxNumElements: 4 }),
      fc.record({ id: value, name: value }),
      fields.map((entries) => withFields({}, entries)),
      fields.map((entries) => withFields(Object.create(null), entries)),
      fc.array(fc.tuple(value, value), { maxLength: 4 }).map((entries) => new Map(entries)),
      list.map((items) => new Set(items)),
      fc.tuple(errorType, string, value).map(([Type, message, cause]) => new Type(message, { cause })),
      value.map((shared) => [shared, { shared }]),
      value.map((item) => {
        const cycle: Record<string, unknown> = { item };
        cycle.around = [cycle];
        return cycle;
      }),
    ),
  };
}).value;
