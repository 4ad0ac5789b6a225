import { RpcEnv } from 'postloop';
import { Counter } from '../support/counter.js';
import { failureOf } from '../support/routes.js';
import { useWorld } from '../support/world.js';

const world = useWorld();

async function expectRefusal(action: () => unknown, text: string) {
  const error = await failureOf((async () => action())());
  expect(error).toMatchObject({ code: 'RPC_INVALID_ARGUMENT', message: expect.stringContaining(text) });
}

test.each([
  ['askTimeOut', 5],
  ['askTimeout', '30s'],
  ['askTimeout', 0],
  ['port', 70_000],
  ['threads', 1.5],
  ['maxQueuedBytes', -1],
  ['maxMessageSize', NaN],
  ['name', null],
])('RpcEnv.create names a bad option: %s = %p', (name, value) =>
  expectRefusal(() => RpcEnv.create({ [name]: value }), `'${name}'`),
);

test.each([
  ['arguments', []],
  ['args', 10],
  ['loop', 'worker'],
  ['concurrency', 0],
  ['restart', 'always'],
  ['name', 5],
])('spawn names a bad option: %s = %p', async (name, value) => {
  const env = await world.env();
  await expectRefusal(() => env.spawn(Counter, { [name]: value }), `'${name}'`);
});

test.each([
  ['timeOut', 5],
  ['timeout', -1],
  ['timeout', NaN],
  ['signal', new AbortController()],
])('with() names a bad option: %s = %p', async (name, value) => {
  const counter = (await world.env()).setupEndpoint('counter', new Counter());
  await expectRefusal(() => counter.with({ [name]: value }), `'${name}'`);
});

test('setupEndpoint and stop refuse what they cannot take', async () => {
  const env = await world.env();
  const counter = new Counter();
  const ref = env.setupEndpoint('counter', counter);
  await expectRefusal(() => env.setupEndpoint('plain', {} as never), 'extends Actor or RpcEndpoint');
  await expectRefusal(() => env.setupEndpoint('again', counter), "already the endpoint 'counter'");
  await expectRefusal(() => env.stop('counter' as never), 'takes a ref');
  await expectRefusal(() => env.stop(ref, { timeout: 'soon' as never }), "'timeout'");
  expect(() => env.setupEndpoint('counter', new Counter())).toThrow("already an endpoint named 'counter'");
  expect(await ref.ask.add(1)).toBe(1);
});
