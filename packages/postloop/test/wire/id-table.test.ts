import fc from 'fast-check';
import { IdTable } from '../../src/wire/id-table.js';

function addTo(table) {
  const entry = { id: table.nextId() };
  table.add(entry);
  return entry;
}

test('it agrees with a Map over any adds and deletes, and its ids only grow', () => {
  const steps = fc.array(fc.option(fc.nat(), { freq: 2 }), { maxLength: 200, size: 'max' });
  fc.assert(
    fc.property(steps, (picks) => {
      const table = new IdTable();
      const model = new Map();
      const made: { id: number }[] = [];
      for (const pick of picks) {
        if (pick === null || made.length === 0) {
          const entry = addTo(table);
          expect(entry.id).toBeGreaterThan(made.at(-1)?.id ?? 0);
          made.push(entry);
          model.set(entry.id, entry);
        } else {
          const entry = made[pick % made.length];
          expect(table.delete(entry)).toBe(model.delete(entry.id));
        }
      }
      expect([table.size, table.values()]).toEqual([model.size, [...model.values()]]);
      expect(made.map(({ id }) => table.get(id))).toEqual(made.map(({ id }) => model.get(id)));
    }),
    { seed: 1 },
  );
});

test('an entry that stays is not displaced by those that come and go', () => {
  const table = new IdTable();
  const old = addTo(table);
  for (let i = 0; i < 1000; i++) table.delete(addTo(table));
  expect(table.get(old.id)).toBe(old);
  expect(table.values()).toEqual([old]);
});

test('an id that was never given out finds nothing', () => {
  const table = new IdTable();
  const { id } = addTo(table);
  for (const other of [0, -1, id + 0.5, id + 2, id + 2 ** 32, NaN, Infinity]) expect(table.get(other)).toBeUndefined();
});

test.each([2 ** 31, 2 ** 32])('ids go on past %d', (edge) => {
  const table = Object.assign(new IdTable(), { lastId: edge - 5 });
  const entries = Array.from({ length: 10 }, () => addTo(table));
  expect(entries.at(-1)!.id).toBeGreaterThan(edge);
  expect(table.values()).toEqual(entries);
  expect(entries.map(({ id }) => table.get(id))).toEqual(entries);
});

test('at its limit ids start again, past those that are in use', () => {
  const table = new IdTable(8);
  const kept = addTo(table);
  const ids = Array.from({ length: 12 }, () => {
    const entry = addTo(table);
    table.delete(entry);
    return entry.id;
  });
  expect(ids).toEqual([2, 3, 4, 6, 7, 2, 3, 4, 6, 7, 2, 3]);
  expect(table.get(kept.id)).toBe(kept);
});
