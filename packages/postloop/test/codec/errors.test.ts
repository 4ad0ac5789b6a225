import { isNativeError } from 'node:util/types';
import { registerClass } from '../../src/codec/classes.js';
import { decode, encode } from '../../src/codec/codec.js';
import { transfer } from '../../src/codec/transfer.js';
import { RpcError } from '../../src/rpc-error.js';
import { delivered, nested, roundTrip } from './round-trip.js';

class Declined extends RangeError {
  override name = 'Declined';
  card = 7;
}
registerClass(Declined, 'DeclinedError');

test.each([Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError])(
  '%p stays itself',
  async (Type) => {
    const error = new Type('broken');
    const copy = roundTrip(error);
    expect(Object.getPrototypeOf(copy)).toBe(Type.prototype);
    expect([isNativeError(copy), copy.stack, Object.keys(copy), 'cause' in copy]).toEqual([
      true,
      error.stack,
      [],
      false,
    ]);
    await expect(Promise.reject(copy)).rejects.toThrow('broken');
  },
);

test('an AggregateError keeps its errors', () => {
  const copy = roundTrip(new AggregateError([new TypeError('a'), 2], 'both'));
  expect(copy).toBeInstanceOf(AggregateError);
  expect([copy.message, copy.errors]).toStrictEqual(['both', [new TypeError('a'), 2]]);
});

test('a DOMException keeps its name and code', () => {
  const copy = roundTrip(new DOMException('stop', 'AbortError'));
  expect(copy).toBeInstanceOf(DOMException);
  expect([copy.name, copy.message, copy.code]).toEqual(['AbortError', 'stop', 20]);
});

test('an RpcError is registered from the start', () => {
  const copy = roundTrip(new RpcError('RPC_TIMEOUT', 'late', 'unknown'));
  expect(copy).toBeInstanceOf(RpcError);
  expect({ ...copy }).toEqual({ name: 'RpcError', code: 'RPC_TIMEOUT', outcome: 'unknown' });
});

test('an unregistered subclass keeps its name and fields, and becomes its nearest known ancestor', () => {
  class Expired extends Declined {
    override name = 'Expired';
  }
  const copy = roundTrip(new Expired('old'));
  expect(Object.getPrototypeOf(copy)).toBe(Declined.prototype);
  expect(copy).toMatchObject({ name: 'Expired', message: 'old', card: 7 });
});

test('an error whose class the receiver does not know arrives as its built-in type', () => {
  const payload = delivered(encode(new Declined('no')));
  payload.bytes.write('Unheard', payload.bytes.indexOf('DeclinedError'));
  const copy = decode(payload, String);
  expect(Object.getPrototypeOf(copy)).toBe(RangeError.prototype);
  expect(copy).toMatchObject({ name: 'Declined', card: 7 });
});

test('fields that cannot cross are left out, and the rest are unharmed', () => {
  const rows = Array.from({ length: 100 }, (_, row) => ({ row, text: `the text of row number ${row}` }));
  const moved = new Uint8Array(8);
  const error = Object.assign(new Error('outer', { cause: new Error('inner') }), {
    code: 'E_OUTER',
    retry: () => 0,
    partly: [rows, Buffer.alloc(20_000), transfer(moved, [moved.buffer]), Symbol()],
    rows,
  });
  Object.defineProperty(error, 'trap', { enumerable: true, get: () => JSON.parse('{') });
  const [copy, first] = roundTrip([error, rows[0]] as const);
  expect({ ...copy }).toStrictEqual({ code: 'E_OUTER', rows });
  expect(copy.cause).toStrictEqual(new Error('inner'));
  expect(first).toBe(copy.rows[0]);
  expect(moved.length).toBe(8);
});

test('an error may be its own cause', () => {
  const error = new Error('loop');
  error.cause = error;
  const copy = roundTrip(error);
  expect(copy.cause).toBe(copy);
});

test('a chain of causes is cut at the depth limit', () => {
  let length = 0;
  const chain = nested(1100, (cause) => new Error('link', { cause })) as Error;
  for (let link: Error | undefined = roundTrip(chain); link; link = link.cause as Error) length++;
  expect(length).toBe(1000);
});
