import fc from 'fast-check';
import type { Call } from '../../src/caller/call.js';
import { CallTable } from '../../src/caller/call-table.js';

function addTo(table: CallTable) {
  const call = { id: 0 };
  call.id = table.add(call as Call);
  return call as Call;
}

test('it agrees with a Map over any adds and deletes, and its ids only grow', () => {
  const steps = fc.array(fc.option(fc.nat(), { freq: 2 }), { maxLength: 200, size: 'max' });
  fc.assert(
    fc.property(steps, (picks) => {
      const table = new CallTable();
      const model = new Map<number, Call>();
      const made: Call[] = [];
      for (const pick of picks) {
        if (pick === null || made.length === 0) {
          const call = addTo(table);
          expect(call.id).toBeGreaterThan(made.at(-1)?.id ?? 0);
          made.push(call);
          model.set(call.id, call);
        } else {
          const call = made[pick % made.length];
          expect(table.delete(call)).toBe(model.delete(call.id));
        }
      }
      expect([table.size, table.values()]).toEqual([model.size, [...model.values()]]);
      expect(made.map(({ id }) => table.get(id))).toEqual(made.map(({ id }) => model.get(id)));
    }),
    { seed: 1 },
  );
});

test('a call that stays pending is not displaced by those that come and go', () => {
  const table = new CallTable();
  const old = addTo(table);
  for (let i = 0; i < 1000; i++) table.delete(addTo(table));
  expect(table.get(old.id)).toBe(old);
  expect(table.values()).toEqual([old]);
});

test('an id that was never given out finds nothing', () => {
  const table = new CallTable();
  const { id } = addTo(table);
  for (const other of [0, -1, id + 0.5, id + 2, id + 2 ** 32, NaN, Infinity]) expect(table.get(other)).toBeUndefined();
});

test.each([2 ** 31, 2 ** 32])('ids go on past %d', (edge) => {
  const table = Object.assign(new CallTable(), { lastId: edge - 5 });
  const calls = Array.from({ length: 10 }, () => addTo(table));
  expect(calls.at(-1)!.id).toBeGreaterThan(edge);
  expect(table.values()).toEqual(calls);
  expect(calls.map(({ id }) => table.get(id))).toEqual(calls);
});
