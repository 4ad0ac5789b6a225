import fc from 'fast-check';
import { contentOf, type Payload, payloadOf, stretchOf } from '../../src/codec/payload.js';
import { Ring } from '../../src/wire/ring.js';

const CAPACITY = 512 * 1024;
const HEADER = 16;
const LARGEST = CAPACITY / 4 - HEADER;

const filled = (length: number, fill: string | number = 0) => payloadOf(Buffer.alloc(length, fill));

/** The two ends of a ring through which `position` bytes have already passed. */
function ends(position = 0) {
  const memory = Ring.allocate();
  new Int32Array(memory)[0] = new Int32Array(memory)[16] = position;
  const end = () => Object.assign(new Ring(memory), { head: position, tail: position }) as unknown as Ring;
  return { writer: end(), reader: end() };
}

test.each([0, 2 ** 31 - CAPACITY, -CAPACITY])('records come out as they went in, from position %d', (position) => {
  const length = fc.oneof(fc.nat(40), fc.nat(LARGEST - 7), fc.constant(LARGEST - 7));
  const steps = fc.array(fc.option(length, { freq: 3 }), { minLength: 100, maxLength: 200 });
  fc.assert(
    fc.property(steps, (lengths) => {
      const { writer, reader } = ends(position);
      const waiting: [number, Payload][] = [];
      const read = () => {
        const [stamp, record] = waiting.shift()!;
        expect([reader.refresh(), reader.nextStamp, contentOf(reader.read()).equals(contentOf(record))]).toEqual([
          true,
          stamp,
          true,
        ]);
      };
      lengths.forEach((length, stamp) => {
        if (length === null) return waiting.length > 0 && read();
        // A record may start at any alignment.
        const record = stretchOf(filled(length + 8, `record ${stamp}`), stamp % 8, length + (stamp % 8));
        while (!writer.write(record, stamp)) read();
        waiting.push([stamp, record]);
      });
      while (waiting.length > 0) read();
      expect([reader.refresh(), reader.nextStamp]).toEqual([false, undefined]);
    }),
    { seed: 1, numRuns: 20 },
  );
});

test('a full ring takes nothing until a record is read, which is then a copy', () => {
  const { writer, reader } = ends();
  for (let i = 0; i < 4; i++) expect(writer.write(filled(LARGEST, i), i)).toBe(true);
  expect(writer.write(filled(0), 4)).toBe(false);
  reader.refresh();
  const first = reader.read();
  expect(writer.write(filled(LARGEST, 4), 4)).toBe(true);
  expect(contentOf(first).equals(Buffer.alloc(LARGEST, 0))).toBe(true);
});

test('a record of more than a quarter of the ring is refused', () => {
  const { writer, reader } = ends();
  expect([writer.write(filled(LARGEST + 1), 0), reader.refresh()]).toEqual([false, false]);
});

test('the reader is woken once for each sleep, and cannot sleep on a record', () => {
  const { writer, reader } = ends();
  writer.write(filled(1), 0);
  expect([writer.wake(), writer.wake()]).toEqual([true, false]);
  expect(reader.sleep()).toBe(false);
  reader.read();
  expect(reader.sleep()).toBe(true);
  expect([writer.wake(), writer.wake()]).toEqual([true, false]);
});

test('a doze ends at once if there is a record, or else at its time, and needs no doorbell', () => {
  const { writer, reader } = ends();
  expect(reader.doze(1)).toBe(false);
  expect([reader.refresh(), writer.write(filled(1), 7), writer.wake()]).toEqual([false, true, false]);
  expect([reader.doze(Infinity), reader.nextStamp]).toEqual([true, 7]);
});

test('other input leaves a sleeping reader owed its doorbell', () => {
  const { writer, reader } = ends();
  reader.sleep();
  writer.endDoze();
  expect([writer.write(filled(1), 0), writer.wake()]).toEqual([true, true]);
});
