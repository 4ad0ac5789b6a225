import { Counter } from './support/counter.js';
import { ROUTES, useWorld } from './support/world.js';

const world = useWorld();

test.each(ROUTES)('an actor keeps its state between a send and an ask: %s', async (name) => {
  const counter = await (await world.route(name)).spawn(Counter, { args: [10] });
  counter.send.add(1);
  expect(await counter.ask.add(1)).toBe(12);
});
