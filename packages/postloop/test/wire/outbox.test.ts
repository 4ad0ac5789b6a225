import { setImmediate } from 'node:timers/promises';
import { Envelope, Kind } from '../../src/wire/envelope.js';
import { Outbox } from '../../src/wire/outbox.js';

test('outboxes flush in the order in which they were first posted to, one batch each', async () => {
  const written: [string, number[]][] = [];
  const [a, b, c] = ['a', 'b', 'c'].map(
    (name) =>
      new Outbox({
        write(batch) {
          const ids: number[] = [];
          for (const envelope = new Envelope(batch); envelope.next();) ids.push(envelope.id);
          written.push([name, ids]);
        },
      }),
  );
  [b, c, a, b].forEach((outbox, id) => outbox.post(Kind.Ask, 1, id));
  expect(written).toEqual([]);
  await setImmediate();
  expect(written).toEqual([
    ['b', [0, 3]],
    ['c', [1]],
    ['a', [2]],
  ]);
});
