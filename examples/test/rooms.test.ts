import { on } from 'node:events';
import { WebSocket } from 'ws';
import { describeWithEtcd, EtcdServer } from '../../packages/etcd/test/etcd-server.js';
import { startExample } from './run.js';

jest.setTimeout(60_000);

async function startGateway(file, ...args) {
  const gateway = startExample(file, ['0', ...args]);
  const [, port] = await gateway.printed(/127\.0\.0\.1:(\d+)\//);
  const stop = async () => gateway.child.kill('SIGTERM') && (await gateway.ended).code;
  return { port, stop };
}

async function enter({ port }, room, name) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/${room}?name=${name}`);
  const messages = on(socket, 'message');
  const next = async () => JSON.parse((await messages.next()).value[0]);
  const spoken = ({ from, text }) => `${from}: ${text}`;
  const history = (await next()).history.map(spoken);
  return { history, say: (text) => socket.send(text), hear: async () => spoken((await next()).line) };
}

async function chat(one, other) {
  const [a, b, c] = await Promise.all([enter(one, 'tea', 'a'), enter(other, 'tea', 'b'), enter(other, 'chess', 'c')]);
  a.say('milk?');
  expect([await a.hear(), await b.hear()]).toEqual(['a: milk?', 'a: milk?']);
  b.say('no');
  expect([await a.hear(), await b.hear()]).toEqual(['b: no', 'b: no']);
  c.say('e4');
  expect(await c.hear()).toBe('c: e4');
  expect((await enter(other, 'tea', 'late')).history).toEqual(['a: milk?', 'b: no']);
}

test('rooms keep their lines apart and in order, on a local cluster', async () => {
  const gateway = await startGateway('rooms/main.ts');
  await chat(gateway, gateway);
  const client = startExample('rooms/client.ts', ['chess', 'd', gateway.port]);
  client.child.stdin.write('e5\n');
  await client.printed(/c: e4\nd: e5\n/);
  expect(await gateway.stop()).toBe(0);
});

describeWithEtcd('the rooms example on etcd', () => {
  let etcd: EtcdServer;
  beforeAll(async () => void (etcd = await EtcdServer.start()));
  afterAll(() => etcd.close());

  test('two gateways share their rooms, and one goes on when the other leaves', async () => {
    const [one, other] = await Promise.all([0, 1].map(() => startGateway('rooms/on-etcd.ts', etcd.hosts)));
    await chat(one, other);
    const guests = await Promise.all([...'abcdefgh'].map((room) => enter(other, room, 'guest')));
    expect(await one.stop()).toBe(0);
    for (const guest of guests) guest.say('still here');
    for (const guest of guests) expect(await guest.hear()).toBe('guest: still here');
    expect(await other.stop()).toBe(0);
  });
});
