import { createServer } from 'node:net';
import { failureOf, range } from '../support/routes.js';
import { World } from '../support/world.js';
import { Slow } from './actors/slow.js';

async function begin() {
  const world = new World();
  world.begin();
  return { world, slow: await (await world.route('main')).spawn(Slow) };
}

test('the harness passes a test that leaves nothing behind', async () => {
  const { world, slow } = await begin();
  await slow.ask.run(1);
  await expect(world.end()).resolves.toBeUndefined();
});

test('the harness fails a test that leaves an ask pending', async () => {
  const { world, slow } = await begin();
  const ask = failureOf(slow.ask.never());
  await expect(world.end()).rejects.toThrow('Left pending: never()');
  await ask;
});

test('the harness fails a test that leaves a timer or a listener open', async () => {
  const { world } = await begin();
  // More than jest itself can have had open when the world began.
  const timers = range(5).map(() => setInterval(() => {}, 1000));
  const server = createServer().listen(0, '127.0.0.1');
  const { message } = await failureOf(world.end()).finally(() => {
    timers.forEach((timer) => clearInterval(timer));
    server.close();
  });
  expect(message).toMatch(/^Left open: .*Timeout/);
  expect(message).toContain('TCPServerWrap');
});
