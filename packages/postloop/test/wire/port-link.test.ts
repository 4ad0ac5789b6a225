import { EventEmitter, once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { portEnds, PortLink } from '../../dist/wire/port-link.js';
import { digest, type Item, type roles, traffic, write } from './traffic.js';

const BOOT = `
  const { jiti, file, role, args } = require('node:worker_threads').workerData;
  require(jiti).createJiti(file)(file).roles[role](...args);
`;

let end: () => Promise<unknown>;
afterEach(() => end());

/** A link to a new thread that plays `role`. */
function linkTo(role: keyof typeof roles, ...args: unknown[]) {
  const [near, far] = portEnds();
  const workerData = {
    jiti: require.resolve('jiti'),
    file: require.resolve('./traffic.ts'),
    role,
    args: [far, ...args],
  };
  const worker = new Worker(BOOT, { eval: true, workerData, transferList: [far.port] });
  const events = new EventEmitter();
  worker.on('error', (error) => events.emit('error', error));
  const heard: string[] = [];
  const hear = (item: Item) => void events.emit('item', heard.push(digest(item)));
  const link = new PortLink<string>(near, hear, hear);
  end = () => (link.close(), worker.terminate());
  const has = async (count: number) => {
    while (heard.length < count) await once(events, 'item');
    return heard;
  };
  return { link, heard, has };
}

// A burst of one has each side fall asleep between items. One of 2,000 holds many times what the ring does.
test.each([1, 20, 2000])('all kinds of items keep one order there and back, in bursts of %d', async (burst) => {
  const { link, has } = linkTo('echo');
  const items = traffic(burst, 4000);
  const digests = items.map(digest);
  for (let sent = 0; sent < items.length; sent += burst) {
    for (const item of items.slice(sent, sent + burst)) write(link, item);
    await has(sent + burst);
  }
  expect(await has(items.length)).toEqual(digests);
});

describe('what a thread wrote before it exited, while its reader was blocked and the ring was full,', () => {
  const digests = traffic(7, 1000).map(digest);

  function poured() {
    const flag = new Int32Array(new SharedArrayBuffer(4));
    const near = linkTo('pour', 7, 1000, flag);
    expect(Atomics.wait(flag, 0, 0, 25_000)).not.toBe('timed-out');
    return near;
  }

  test('arrives in order', async () => {
    expect(await poured().has(1000)).toEqual(digests);
  });

  test('is all delivered by close, once', async () => {
    const { link, heard } = poured();
    link.close();
    expect(heard).toEqual(digests);
    await setImmediate();
    link.poll();
    expect(heard).toHaveLength(1000);
  });
});
