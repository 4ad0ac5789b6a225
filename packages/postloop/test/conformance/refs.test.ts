import { inspect } from 'node:util';
import { RpcEndpointRef } from 'postloop';
import { collect } from '../support/heap.js';
import { onEveryRoute, range } from '../support/routes.js';
import { Mirror } from './actors/mirror.js';
import { Slow } from './actors/slow.js';

onEveryRoute((route) => {
  test('refs work from any depth of a message, whoever owns them', async () => {
    const [user, far, near] = await Promise.all([route.spawn(Mirror), route.spawn(Mirror), route.spawnCaller(Mirror)]);
    await Promise.all([far.ask.keep('far'), near.ask.keep('near')]);
    expect(await user.ask.useRefs({ list: [new Map([['refs', new Set([far, near])]])] })).toEqual(['far', 'near']);
    const [back] = (await user.ask.echo([near])) as [typeof near];
    expect(back).toBeInstanceOf(RpcEndpointRef);
    expect([back.uri, back.name, await back.ask.kept()]).toEqual([near.uri, near.name, 'near']);
  });

  test('awaiting, returning, logging and stringifying a ref send nothing', async () => {
    const mirror = await route.spawn(Mirror);
    const post = jest.spyOn(route.env.core.caller.outbox, 'post');
    expect(await (async () => await mirror)()).toBe(mirror);
    expect(await mirror.ask).toBe(mirror.ask);
    expect(inspect({ mirror })).toContain(mirror.uri);
    expect(inspect([mirror.ask, mirror.send, mirror.stream])).toContain('Function');
    expect(JSON.stringify({ mirror })).toBe(JSON.stringify({ mirror: mirror.uri }));
    expect(`${mirror}`).toBe(mirror.uri);
    const posts = post.mock.calls.length;
    post.mockRestore();
    expect(posts).toBe(0);
  });

  test('100,000 refs that are passed and dropped leave nothing behind', async () => {
    const mirror = await route.spawn(Mirror);
    const pass = async (count: number) => {
      for (let i = 0; i < count; i += 1000) await mirror.ask.echo(range(1000).map(() => mirror.with({})));
    };
    const ports = () => process.getActiveResourcesInfo().filter((kind) => kind === 'MessagePort').length;
    await pass(2000);
    const [heapBefore, portsBefore] = [await collect(), ports()];
    await pass(100_000);
    expect((await collect()) - heapBefore).toBeLessThan(3_000_000);
    expect(ports()).toBeLessThanOrEqual(portsBefore);
  }, 120_000);

  test('an ask outlives the ref that it was made through', async () => {
    const [witness, ref] = route.witness();
    const { uri } = await route.spawn(Slow, { args: [ref] });
    const ask = route.env.setupEndpointRef<Slow>(uri).then((slow) => slow.ask.hold());
    await witness._sees('waiting');
    await collect();
    witness._open();
    await expect(ask).resolves.toBeUndefined();
  });
});
