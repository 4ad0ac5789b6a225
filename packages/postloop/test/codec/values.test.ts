import fc from 'fast-check';
import { inspect } from 'node:util';
import { runInNewContext } from 'node:vm';
import { registerClass } from '../../src/codec/classes.js';
import { decode, encode } from '../../src/codec/codec.js';
import { PORTABLE } from '../../src/codec/encoder.js';
import { MAX_DEPTH } from '../../src/codec/format.js';
import { arbitraryValue } from './arbitrary-value.js';
import { delivered, failure, nested, roundTrip } from './round-trip.js';

const holey = (length, fields) => Object.assign(new Array(length), fields);

describe('a value arrives exactly', () => {
  test.each<[string, unknown]>([
    ['small integers', Array.from({ length: 400 }, (_, i) => i - 100)],
    ['awkward numbers', [-0, NaN, Infinity, -Infinity, -1.5, 2 ** 32, -(2 ** 31) - 1, 2 ** 53 + 2, 5e-324]],
    ['undefined', undefined],
    ['empty containers', [[], {}, new Map(), new Set(), '', Buffer.alloc(0), new ArrayBuffer(0)]],
    ['bigints', [0n, -1n, 2n ** 64n, -(7n ** 30_000n)]],
    ['lone surrogates', { '\ud800': '\udc00', long: 'x\ud800'.repeat(50), huge: '\udc00'.repeat(20_000) }],
    ['byte order marks', [1, 15, 100, 20_000].map((length) => '\ufeff'.repeat(length))],
    ['much text', Array.from({ length: 500 }, (_, i) => (i % 90 ? 'café ' : '世界').repeat(i))],
    ['holes', [holey(3, { 1: undefined }), holey(20, { 19: 1 })]],
    ['boxed primitives', [Object(-0), Object('text'), Object(false), Object(5n)]],
    ['a regular expression', /a\/[b]\n/giu],
    ['collections', new Map<unknown, unknown>([[{ a: 1 }, new Set([1, 'a', new Date(-1)])]])],
    ['a Buffer and a Uint8Array', [Buffer.from('text'), new Uint8Array([1]), Buffer.alloc(20_000, 1)]],
    ['large binary values', [new ArrayBuffer(20_000), new Float64Array(3000).fill(0.5)]],
    ['integer keys', { 0: 'a', 1000: 'b', 4294967294: 'c', 5000: 'd' }],
  ])('%s', (_, value) => {
    expect(roundTrip(value)).toStrictEqual(value);
  });

  test('any allowed value', () => {
    const shown = (value) => inspect(value, { depth: null, maxArrayLength: 50 });
    fc.assert(
      fc.property(arbitraryValue, (value) => {
        const copy = roundTrip(value);
        expect(copy).toStrictEqual(value);
        expect(shown(copy)).toBe(shown(value));
      }),
      { seed: 5, numRuns: 1500 },
    );
  });

  test('an invalid date', () => {
    expect(roundTrip(new Date(NaN)).getTime()).toBeNaN();
  });

  test.each([
    ['a match', 'abc'.match(/(?<letter>b)/)!],
    ['a long array', Object.assign(new Array(50).fill(1), { total: 50 })],
    ['an array with as many holes', holey(12, { ...new Array(11).fill(1), total: 11 })],
    ['the longest array', holey(2 ** 32 - 1, { 7: 1, total: 1 })],
  ])('the named properties of %s', (_, array) => {
    const copy = roundTrip(array);
    expect([Array.isArray(copy), copy.length, Object.entries(copy)]).toEqual([
      true,
      array.length,
      Object.entries(array),
    ]);
  });

  test('keys that Object.prototype also has, however often they are sent', () => {
    for (const text of [
      '{"__proto__":{"polluted":1}}',
      '{"constructor":1,"toString":2,"a-b":3}',
      '{"a,b":1,"\\"":2}',
    ]) {
      for (let i = 0; i < 400; i++) {
        const copy = roundTrip(JSON.parse(text));
        expect(Object.getPrototypeOf(copy)).toBe(Object.prototype);
        expect(JSON.stringify(copy)).toBe(text);
      }
    }
  });

  test('keys that look like code or escapes, in records frequent enough to be compiled', () => {
    const keys = ['', ' ', ',', '%0041', '名前', '\ud800', '\u2028', '\\', '": process.abort(), "', '`${x}`', '1.5'];
    keys.push('a,', 'a,b', '\ufeff', '\0'.repeat(8), 'sixsix\u{10000}\x7f', '"+process.abort()+"', '😀'.repeat(9));
    const rows = keys.flatMap((key) => Array.from({ length: 250 }, (_, i) => ({ [key]: i, id: { i, [key]: i } })));
    expect(JSON.stringify(roundTrip(rows))).toBe(JSON.stringify(rows));
    expect(roundTrip(rows.map(() => ({ '': 1 }))).at(-1)).toStrictEqual({ '': 1 });
  });

  test('an object with no prototype', () => {
    expect(Object.getPrototypeOf(roundTrip(Object.create(null)))).toBeNull();
  });

  test.each([0, 100])('cycles and shared objects, after %d others', (others) => {
    const shared = [{ a: 1 }, [], new Date(0), Buffer.from('a'), /a/, Object(1), new Error('e'), new Set()];
    const map = new Map();
    map.set(map, map);
    const copy = roundTrip({ others: Array.from({ length: others }, () => ({})), shared, again: [...shared], map });
    copy.shared.forEach((object, i) => expect(copy.again[i]).toBe(object));
    expect(copy.map.get(copy.map)).toBe(copy.map);
  });

  test('records that point to themselves, before and after their reader is compiled', () => {
    const rows = Array.from({ length: 500 }, (_, index) => ({ index, itself: {} }));
    for (const row of rows) row.itself = row;
    expect(roundTrip(rows).every((row, i) => row.index === i && row.itself === row)).toBe(true);
  });

  test('values from another realm, as values of this one', () => {
    const foreign = runInNewContext('[{ a: [1] }, new Map([[1, new Date(2)]]), new Int16Array(2), new TypeError("t")]');
    expect(roundTrip(foreign)).toStrictEqual([
      { a: [1] },
      new Map([[1, new Date(2)]]),
      new Int16Array(2),
      new TypeError('t'),
    ]);
  });

  test.each<[string, (inner: unknown) => unknown]>([
    ['arrays', (inner) => [inner]],
    ['records', (inner) => ({ inner })],
    ['maps', (inner) => new Map([[0, inner]])],
  ])('%s nested up to the limit and no further', (_, wrap) => {
    let inner = roundTrip(nested(MAX_DEPTH, wrap));
    for (let i = 0; i < MAX_DEPTH; i++) inner = inner instanceof Map ? inner.get(0) : Object.values(inner!)[0];
    expect(inner).toBe(0);
    expect(() => encode(nested(MAX_DEPTH + 1, wrap))).toThrow(/… is nested more than 1000 levels deep/);
  });
});

describe('a payload stands alone', () => {
  test('it decodes in a fresh copy of the codec, in any order, with more shapes than the caches hold', () => {
    const values = Array.from({ length: 1500 }, (_, i) =>
      Array.from({ length: 70 }, () => ({ [`k${i}`]: i, last: 0 })),
    );
    const payloads = values.map((value) => delivered(encode(value)));
    jest.isolateModules(() => {
      const fresh = jest.requireActual('../../src/codec/codec.js');
      const copies = payloads.reverse().map((payload) => fresh.decode(payload));
      expect(JSON.stringify(copies.reverse())).toBe(JSON.stringify(values));
    });
  });

  test('a getter may encode, and may fail to', () => {
    const rows = Array.from({ length: 200 }, (_, i) => ({
      before: 'text that is too long for a token',
      get inner() {
        failure(() => encode({ before: 1, inner: Symbol() }));
        return roundTrip({ before: 'other text that is too long for a token', inner: i });
      },
    }));
    expect(JSON.stringify(roundTrip(rows))).toBe(JSON.stringify(rows));
  });

  test('a getter that changes its answer cannot slip a function through', () => {
    let reads = 0;
    const value = {
      get shifty() {
        return reads++ === 0 ? 1 : () => 2;
      },
    };
    expect(roundTrip(value)).toStrictEqual({ shifty: 1 });
  });
});

describe('a registered class', () => {
  class Money {
    static built = 0;
    constructor(public cents: unknown) {
      Money.built++;
    }
  }
  registerClass(Money, 'Money');

  test('is rebuilt, cycles included, with no constructor call', () => {
    const money = new Money(5);
    money.cents = [money];
    const built = Money.built;
    const [copy] = roundTrip([money]);
    expect(copy).toBeInstanceOf(Money);
    expect((copy.cents as unknown[])[0]).toBe(copy);
    expect(Money.built).toBe(built);
  });

  test('keeps the contents of the built-in class that it extends', () => {
    const instances = [
      new (class extends Map {})([[1, 2]]),
      class extends Array {}.of(1, 2),
      new (class extends Date {})(5),
      new (class extends Uint16Array {})([1, 2]),
    ].map((instance) => Object.assign(instance, { label: 'kept' }));
    instances.forEach((instance, i) => registerClass(instance.constructor, `Derived${i}`));
    const copies = roundTrip(instances);
    expect(copies).toStrictEqual(instances);
    expect(copies.map((copy) => copy.label)).toEqual(['kept', 'kept', 'kept', 'kept']);
  });

  test('arrives as the class last registered under its name', () => {
    const [Old, Reloaded] = [0, 1].map(
      () =>
        class {
          value = 1;
        },
    );
    registerClass(Old, 'Reloaded');
    registerClass(Reloaded, 'Reloaded');
    expect(roundTrip(new Old())).toBeInstanceOf(Reloaded);
  });

  test('does not cover its subclasses', () => {
    expect(() => encode(new (class Euros extends Money {})(1))).toThrow(/Euros, which is not registered/);
  });

  test('must be registered where it arrives', () => {
    const payload = delivered(encode(new Money(1)));
    payload.bytes.write('Honey', payload.bytes.indexOf('Money'));
    expect(failure(() => decode(payload, String))).toMatchObject({
      code: 'RPC_NOT_SERIALIZABLE',
      message: expect.stringMatching(/"Honey" is not registered on this thread; call registerClass/),
    });
  });

  test('needs a class and a name', () => {
    expect(failure(() => registerClass({} as never, 'a')).code).toBe('RPC_INVALID_ARGUMENT');
    expect(failure(() => registerClass(Money, '')).code).toBe('RPC_INVALID_ARGUMENT');
  });
});

describe('a portable', () => {
  test('is revived once, innermost first, wherever it is', () => {
    const ref = Object.create({ [PORTABLE]: () => 'ref' });
    const pool = Object.create({ [PORTABLE]: () => [ref] });
    const copy = roundTrip<unknown[]>([pool, ref, pool], (revived) => ({ revived }));
    expect(copy[0]).toEqual({ revived: [{ revived: 'ref' }] });
    expect(copy[1]).toEqual({ revived: 'ref' });
    expect(copy[2]).toBe(copy[0]);
  });

  test('cannot be part of its own description', () => {
    const ref = Object.create({ [PORTABLE]: () => [ref] });
    expect(() => encode(ref)).toThrow('value[0] is part of its own description');
  });
});
