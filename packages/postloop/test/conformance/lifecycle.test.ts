import { failureOf, onEveryRoute, range } from '../support/routes.js';
import { nextEvent } from '../support/world.js';
import { Log } from './actors/log.js';
import { Hasty, Hooks, Reflective } from './actors/turns.js';

onEveryRoute((route) => {
  async function spawnHooks(failIn?: string, options = {}) {
    const [witness, ref] = route.witness();
    return { witness, actor: await route.spawn(Hooks, { args: [ref, failIn], ...options }) };
  }

  test('an endpoint that is stopped at once, and twice, starts once and stops once', async () => {
    const { witness, actor } = await spawnHooks();
    await Promise.all([route.env.stop(actor), route.env.stop(actor)]);
    await route.env.stop(actor);
    expect(witness.notes).toEqual(['start', 'start done', 'stop', 'stop done']);
  });

  test('onStart is first and alone, whatever the concurrency', async () => {
    const { witness } = await spawnHooks('busy start', { concurrency: 8 });
    witness._open();
    await witness._sees('end early');
    expect(witness.notes.slice(0, 4)).toEqual(['start', 'start done', 'start really done', 'begin early']);
  });

  test('onStop is last and alone, whatever the concurrency', async () => {
    const { witness, actor } = await spawnHooks(undefined, { concurrency: 8 });
    actor.send.work('a');
    actor.send.work('b');
    const stopped = route.env.stop(actor);
    await witness._sees('hold b');
    witness._open();
    await stopped;
    expect(witness.notes.slice(-4)).toEqual(['end a', 'end b', 'stop', 'stop done']);
  });

  test('a failed onStart goes to onError, and rejects the spawn', async () => {
    const [witness, ref] = route.witness();
    await expect(route.spawn(Hooks, { args: [ref, 'start'] })).rejects.toThrow('Oops!');
    expect(await witness._has(1)).toEqual(['error: Oops!']);
  });

  test('a failed onStop goes to onError', async () => {
    const { witness, actor } = await spawnHooks('stop');
    await Promise.all([nextEvent(route.host, 'endpointError'), route.env.stop(actor)]);
    expect(await witness._has(3)).toEqual(['start', 'start done', 'error: Oops!']);
  });

  test("a one-way handler's throw goes to onError, and is an endpointError", async () => {
    const { witness, actor } = await spawnHooks();
    const event = nextEvent(route.host, 'endpointError', ({ uri }) => uri === actor.uri);
    actor.send.fail();
    await witness._sees('error: Oops!');
    expect(await event).toMatchObject({ name: actor.name, method: 'fail', error: { message: 'Oops!' } });
  });

  test("an ask's throw goes to the asker and to onError, and a throw from onError is reported", async () => {
    const { witness, actor } = await spawnHooks('error');
    const event = nextEvent(route.host, 'endpointError', ({ uri }) => uri === actor.uri);
    await expect(actor.ask.fail()).rejects.toThrow('Oops!');
    await witness._sees('error: Oops!');
    expect(await event).toMatchObject({ method: 'onError', error: { message: 'Worse!' } });
  });

  test('self is there in onStart and in handlers, and null in onStop', async () => {
    const [witness, ref] = route.witness();
    const actor = await route.spawn(Reflective, { args: [ref] });
    actor.send.look();
    await route.env.stop(actor);
    expect(await witness._has(3)).toEqual([actor.uri, actor.uri, null]);
  });

  test('a constructor that reaches for self is told to use onStart', async () => {
    const error = await failureOf(route.spawn(Hasty, { args: ['self'] }));
    expect(error.message).toMatch(/this\.self .* onStart/);
  });

  test('every message around a stop is either handled or a dead letter', async () => {
    const [witness, ref] = route.witness();
    const log = await route.spawn(Log, { args: [ref] });
    const dead: unknown[] = [];
    const last = nextEvent(route.env, 'deadLetter', ({ args }) => dead.push(args[0]) > 0 && args[0] === 'last');
    let stopped;
    const lastAtHost = nextEvent(route.host, 'deadLetter', ({ args }) => args[0] === 'last');
    const produce = async (producer: number) => {
      for (let i = 0; i < 100; i++) {
        if (producer === 5 && i === 50) stopped = route.env.stop(log);
        await log.send.add(producer * 100 + i);
      }
    };
    await Promise.all(range(10).map(produce));
    log.send.add('last');
    const [[handled]] = await Promise.all([witness._has(1), last, lastAtHost, stopped]);
    expect(handled).toHaveLength(505);
    expect([...(handled as number[]), ...dead.slice(0, -1)].sort()).toEqual(range(1000).sort());
  });
});
