import { decode, encode } from '../../src/codec/codec.js';
import { NO_ATTACHMENTS } from '../../src/codec/payload.js';
import { transfer } from '../../src/codec/transfer.js';
import { delivered, failure, roundTrip } from './round-trip.js';

describe('bytes', () => {
  test('small ones are inline, and each arrives in a buffer that holds nothing else', () => {
    const payload = delivered(encode([Buffer.from('abc'), new Uint16Array([1, 2, 3]).subarray(1)]));
    expect(payload.attachments).toBe(NO_ATTACHMENTS);
    const copies = decode(payload, String) as Uint8Array[];
    payload.bytes.fill(0);
    roundTrip(Buffer.from('overwrites whatever was borrowed'));
    expect(copies).toStrictEqual([Buffer.from('abc'), new Uint16Array([2, 3])]);
    expect(copies.map((copy) => copy.buffer.byteLength)).toEqual([3, 4]);
  });

  test('large ones are copied to an attachment of their exact size, which decoding wraps', () => {
    const source = Buffer.alloc(50_000, 1);
    const payload = delivered(encode(source.subarray(10, 20_010)));
    source.fill(2);
    const attachments = structuredClone(payload.attachments, { transfer: [...payload.attachments] });
    expect([payload.attachments[0].byteLength, attachments[0].byteLength]).toEqual([0, 20_000]);
    const copy = decode({ ...payload, attachments }, String) as Buffer;
    expect(copy.buffer).toBe(attachments[0]);
    expect(copy.equals(Buffer.alloc(20_000, 1))).toBe(true);
  });

  test('are copied when they are met, whatever a later getter does', () => {
    const bytes = Buffer.from([1]);
    const value = {
      bytes,
      get later() {
        return ++bytes[0];
      },
    };
    expect(roundTrip(value)).toStrictEqual({ bytes: Buffer.from([1]), later: 2 });
  });

  test('decoding leaves the batch that it reads as it was', () => {
    const payload = delivered(encode({ text: 'text that is too long for a token', bytes: Buffer.from('a') }));
    const before = Object.entries(payload.bytes);
    decode(payload, String);
    expect(Object.entries(payload.bytes)).toEqual(before);
  });
});

describe('transfer', () => {
  test.each<[string, (view: Uint8Array<ArrayBuffer>) => unknown]>([
    ['the value itself', (view) => transfer(view, [view.buffer])],
    ['its buffer', (view) => transfer(view.buffer, [view.buffer, view.buffer])],
    ['an argument that holds it', (view) => [transfer({ deep: [view] }, [view.buffer])]],
    ['a nested value', (view) => new Map([[1, { view: transfer(view, [view.buffer]) }]])],
  ])('moves a buffer when it marks %s', (_, build) => {
    const view = new Uint8Array([1, 2, 3]);
    const payload = delivered(encode(build(view)));
    expect([view.length, payload.attachments.length]).toEqual([0, 1]);
    expect(decode(payload, String)).toStrictEqual(build(new Uint8Array([1, 2, 3])));
  });

  test('sends only what a view shows, and still detaches its buffer', () => {
    const whole = new Uint8Array([1, 2, 3, 4]);
    const copy = roundTrip(transfer(whole.subarray(1, 3), [whole.buffer]));
    expect([[...new Uint8Array(copy.buffer)], whole.length]).toEqual([[2, 3], 0]);
  });

  test('delivers every view of one buffer', () => {
    const { buffer } = new Uint8Array([1, 2]);
    const copy = roundTrip(transfer([new Uint8Array(buffer), new Int8Array(buffer)], [buffer]));
    expect(copy).toStrictEqual([new Uint8Array([1, 2]), new Int8Array([1, 2])]);
  });

  test("never detaches or sends Node's Buffer pool", () => {
    const pooled = Buffer.from('pooled');
    expect(pooled.buffer.byteLength).toBeGreaterThan(pooled.length);
    const copy = roundTrip(transfer(pooled, [pooled.buffer]));
    expect([copy.toString(), copy.buffer.byteLength, pooled.toString()]).toEqual(['pooled', 6, 'pooled']);
  });

  test('detaches nothing when encoding fails, and holds for the next try', () => {
    const view = new Uint8Array(100);
    transfer(view, [view.buffer]);
    expect(failure(() => encode([view, () => 0])).code).toBe('RPC_NOT_SERIALIZABLE');
    expect(failure(() => encode([view, 0.5], 'value', 112)).code).toBe('RPC_MESSAGE_TOO_LARGE');
    expect(view.length).toBe(100);
    encode(view);
    expect(view.length).toBe(0);
  });

  test('detaches nothing more when a getter has detached a named buffer', () => {
    const [first, second] = [new ArrayBuffer(1), new ArrayBuffer(1)];
    const value = {
      first,
      second,
      get thief() {
        return structuredClone(second, { transfer: [second] });
      },
    };
    expect(() => encode(transfer(value, [first, second]))).toThrow('was detached while it was read');
    expect(first.byteLength).toBe(1);
  });

  test('needs an object and a list of ArrayBuffers', () => {
    expect(failure(() => transfer(1, [])).code).toBe('RPC_INVALID_ARGUMENT');
    expect(failure(() => transfer({}, [new Uint8Array(1)] as never)).code).toBe('RPC_INVALID_ARGUMENT');
  });
});
