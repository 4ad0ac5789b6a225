import fc from 'fast-check';
import { registerClass } from '../../src/codec/classes.js';
import { decode, encode } from '../../src/codec/codec.js';
import { type Payload, payloadOf } from '../../src/codec/payload.js';
import { Tag } from '../../src/codec/format.js';
import { TokenWriter } from '../../src/codec/token-writer.js';
import { RpcError } from '../../src/rpc-error.js';
import { arbitraryValue } from './arbitrary-value.js';
import { delivered, failure, roundTrip } from './round-trip.js';

const MEMORY_CAP = 32 << 20;
const revive = (description) => ({ description });
const repeat = (times: number, tokens: unknown[]) => new Array(times).fill(tokens).flat();

function pack(tokens: unknown[]): Buffer {
  const writer = new TokenWriter(Infinity);
  for (const token of tokens) {
    if (typeof token === 'string') writer.string(token);
    else if (Buffer.isBuffer(token)) writer.bytes(token);
    else if (token === null) writer.tag(Tag.Null);
    else if (token === true) writer.boolean(token);
    else if ((token as number) in Tag) writer.tag(token as Tag);
    else writer.number(token as number);
  }
  const { bytes, start, end } = writer.finish();
  return Buffer.from(bytes.subarray(start, end));
}

class Box {
  contents = 1;
}
registerClass(Box, 'Box');

function memoryInUse() {
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** Decoding may succeed or give an RpcError, and stays under the cap. The test's timeout caps its time. */
function expectCleanOutcome(payload: Payload) {
  const before = memoryInUse();
  try {
    decode(payload, revive);
  } catch (error) {
    expect(error).toBeInstanceOf(RpcError);
    expect((error as RpcError).code).toBe('RPC_NOT_SERIALIZABLE');
  }
  expect(memoryInUse() - before).toBeLessThan(MEMORY_CAP);
}

test('mutated payloads give a value or a clean error, and leave no trace', () => {
  const prototypes = () => [Object, Array, Error, Box].map((Class) => Reflect.ownKeys(Class.prototype));
  const before = prototypes();
  const byte = fc.oneof(fc.nat(255), fc.integer({ min: 0xc0, max: 0xff }));
  const edit = fc.tuple(fc.nat(), fc.nat(2), fc.array(byte, { maxLength: 3 }));
  const witness = { id: 70, text: 'text that is too long for a token', list: [64, 127] };
  fc.assert(
    fc.property(arbitraryValue, fc.array(edit, { minLength: 8, maxLength: 8 }), (value, edits) => {
      const { bytes, start, end, attachments } = encode([value, new Box(), witness]);
      const original = [...bytes.subarray(start, end)];
      const cumulative = [...original];
      for (const [at, removed, added] of edits) {
        cumulative.splice(at % cumulative.length, removed, ...added);
        for (const mutant of [original.toSpliced(at % original.length, removed, ...added), cumulative]) {
          expectCleanOutcome(delivered(payloadOf(Buffer.from(mutant), [...attachments])));
        }
      }
      expect(roundTrip(witness)).toStrictEqual(witness);
    }),
    { seed: 11, numRuns: 800 },
  );
  expect(prototypes()).toEqual(before);
});

test('arbitrary lists of tokens give a value or a clean error', () => {
  const token = fc.oneof(
    fc.constantFrom(...Object.values(Tag).filter(Number.isInteger)),
    fc.constantFrom(0, 1, 2, 30_000_000, 2 ** 32 - 1, -1.5, null, true),
    fc.constantFrom('Box', 'Error', 'Buffer', '__proto__', 'length', '30000000', Buffer.alloc(3)),
  );
  fc.assert(
    fc.property(fc.array(token, { maxLength: 12 }), (tokens) => expectCleanOutcome(payloadOf(pack(tokens)))),
    { seed: 12, numRuns: 5000 },
  );
});

test('a payload cut short anywhere is refused, though the rest of it follows in the batch', () => {
  const payload = delivered(encode([{ a: 1.5 }, 'text that is too long for a token', Buffer.from('abc'), 5n]));
  for (let end = payload.start; end < payload.end; end++) {
    expect(failure(() => decode({ ...payload, end }, revive)).code).toBe('RPC_NOT_SERIALIZABLE');
  }
});

test.each<[string, unknown[], string]>([
  ['an array longer than its data', [Tag.Array, 30_000_000], 'longer than its data'],
  ['nested arrays that claim the same data', repeat(900, [Tag.Array, 900]), 'longer than its data'],
  ['a map longer than its data', [Tag.Map, 2 ** 32 - 2], 'cut short'],
  ['nesting past the limit', [...repeat(1001, [Tag.Array, 1]), 0], 'more than 1000 levels'],
  ['an object that has not begun', [Tag.HasRepeats, Tag.Seen, 0], 'not known'],
  ['a repeat that was not announced', [Tag.Array, 1, Tag.Seen, 0], 'not known'],
  ['a shape that has not been spelt', [Tag.SameShape, 0], 'not known'],
  ['a shape with a key that is not plain', [Tag.Record, 1, ...Buffer.from('id,5,,,,'), 0, 0], 'a shape is malformed'],
  ['a global that is not a binary type', [Tag.Binary, 'Function', Buffer.alloc(1)], 'not known'],
  ['a missing attachment', [Tag.Binary, 'Buffer', null], 'an attachment is missing'],
  ['a new class for a revived object', [Tag.Instance, 'Box', Tag.Boxed, Tag.Portable, 0, null], 'primitive is missing'],
  ['data after the value', [1, 2], 'data follows its end'],
])('%s is refused', (_, tokens, reason) => {
  expect(() => decode(payloadOf(pack(tokens)), revive)).toThrow(reason);
});

test.each<[string, unknown[]]>([
  ['long empty arrays', [Tag.KeyedArray, 5000, null]],
  ['arrays with one far item', [Tag.KeyedArray, 1001, '1000', 0, null]],
  ['objects with one far index', [Tag.Object, '1000', 0, null]],
])('%s take memory in proportion to their bytes', (_, item) => {
  const payload = payloadOf(pack([Tag.Array, 10_000, ...repeat(10_000, item)]));
  const before = memoryInUse();
  const value = decode(payload, revive);
  expect(memoryInUse() - before).toBeLessThan(MEMORY_CAP);
  expect(value).toHaveLength(10_000);
});
