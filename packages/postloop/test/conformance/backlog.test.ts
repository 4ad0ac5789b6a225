import { onEveryRoute, range } from '../support/routes.js';
import { Flood } from './actors/flood.js';

const COUNT = 200;
const FILLER = Buffer.alloc(14_000);

onEveryRoute(
  (route) => {
    test.each([
      { actors: 1, size: 8300 },
      { actors: 1, size: 100 },
      { actors: COUNT, size: 100 },
    ])('letters of $size bytes that wait at $actors actors keep no other traffic alive', async ({ actors, size }) => {
      const [witness, ref] = route.witness();
      const neighbour = await route.spawn(Flood);
      const held = await Promise.all(range(actors).map(() => route.spawn(Flood, { args: [ref] })));
      for (const actor of held) actor.send.hold();
      const before = await neighbour.ask.heldBytes();
      for (const i of range(COUNT)) {
        held[i % actors].send.take(i, Buffer.alloc(size));
        for (let left = 5; left > 0; left--) await neighbour.ask.take(0, FILLER);
      }
      const grown = (await neighbour.ask.heldBytes()) - before;
      witness._open();
      expect(grown).toBeLessThan(2 * COUNT * size + 2 ** 21);
    });
  },
  { threads: 1 },
  ['shared', 'node-main'],
);
