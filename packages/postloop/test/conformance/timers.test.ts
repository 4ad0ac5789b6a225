import { onEveryRoute, range } from '../support/routes.js';
import { nextEvent } from '../support/world.js';
import { Clock } from './actors/clock.js';

onEveryRoute((route) => {
  async function spawnClock(options = {}) {
    const [witness, ref] = route.witness();
    return { witness, clock: await route.spawn(Clock, { args: [ref], ...options }) };
  }

  test('every() ticks until it is cancelled', async () => {
    const { witness, clock } = await spawnClock();
    clock.send.tick(3);
    expect(await witness._has(4)).toEqual([1, 2, 3, 'quiet']);
  });

  test("Node's own timers run while no message comes", async () => {
    const { witness, clock } = await spawnClock();
    clock.send.tickByItself(20);
    expect(await witness._has(20)).toEqual(range(21).slice(1));
  });

  test('a callback waits for the running handler, and can be cancelled while it waits', async () => {
    const { witness, clock } = await spawnClock();
    clock.send.outlast();
    await witness._sees('last');
    expect(witness.notes).toEqual(['handler', 'every', 'after', 'last']);
  });

  test('ticks are skipped while the previous one runs', async () => {
    const { witness, clock } = await spawnClock({ concurrency: 4 });
    clock.send.slowTicks();
    expect(await witness._has(2)).toEqual([1, 'last']);
  });

  test("a callback's throw goes to onError", async () => {
    const { witness, clock } = await spawnClock();
    const event = nextEvent(route.host, 'endpointError');
    clock.send.failLater();
    expect(await event).toMatchObject({ method: 'timers.after' });
    expect(await witness._has(1)).toEqual(['Oops']);
  });

  test('timers end with the endpoint', async () => {
    const { witness, clock } = await spawnClock();
    clock.send.start(1);
    clock.send.start(1_000_000);
    await witness._sees('tick');
    await route.env.stop(clock);
    expect(witness.notes.slice(witness.notes.indexOf('stop'))).toEqual(['stop', 'stopped']);
  });

  test('a bad delay or callback is refused', async () => {
    const { clock } = await spawnClock();
    for (const delay of [-1, NaN, 2 ** 31]) await expect(clock.ask.start(delay)).rejects.toThrow("A timer's interval");
    await expect(clock.ask.start(1, 'tick')).rejects.toThrow("A timer's callback");
  });
});
