import { Actor, RpcEndpoint } from 'postloop';
import { Counter } from '../support/counter.js';
import { nextEvent, useWorld } from '../support/world.js';
import { Log } from './actors/log.js';

const world = useWorld();
afterEach(() => jest.useRealTimers());

test('a spy sees calls, whether it is set before or after the first', async () => {
  const counter = new Counter();
  const ref = (await world.env()).setupEndpoint('counter', counter);
  expect(await ref.ask.add(1)).toBe(1);
  const add = jest.spyOn(counter, 'add').mockReturnValueOnce(42);
  expect([await ref.ask.add(2), await ref.ask.add(3)]).toEqual([42, 4]);
  expect(add.mock.calls).toEqual([[2], [3]]);
});

test('a mock needs no module, and can be called by an actor on a worker', async () => {
  const env = await world.env();
  const add = jest.fn();
  class FakeLog extends Actor {
    add(entry: unknown) {
      add(entry);
    }
  }
  const fake = env.setupEndpoint('log', new FakeLog());
  await (await env.spawn(Log)).ask.tell(fake as never, 2);
  await fake.ask.add('last');
  expect(add.mock.calls).toEqual([[0], [1], ['last']]);
});

test('an RpcEndpoint that is set up and stopped at once starts, handles what it was sent, and stops', async () => {
  const env = await world.env();
  const seen: unknown[] = [];
  class Recorder extends RpcEndpoint {
    override onStart = () => void seen.push('start');
    override receive = (message: unknown) => void seen.push(message);
    override onStop = () => void seen.push('stop');
  }
  const ref = env.setupEndpoint('recorder', new Recorder());
  ref.send('hi');
  await env.stop(ref);
  expect(seen).toEqual(['start', 'hi', 'stop']);
});

test('a handler never runs inside the call that sends to it', async () => {
  const counter = new Counter();
  const ref = (await world.env()).setupEndpoint('counter', counter);
  await ref.ask.add(0);
  const add = jest.spyOn(counter, 'add');
  for (let i = 0; i < 1000; i++) ref.send.add(1);
  expect(add).not.toHaveBeenCalled();
  expect(await ref.ask.add(0)).toBe(1000);
});

test('a failed onStart of an object that was set up is reported, and fails its asks', async () => {
  const env = await world.env();
  const counter = new Counter();
  jest.spyOn(counter, 'onStart').mockRejectedValue(new Error('Oops!'));
  const event = nextEvent(env, 'endpointError');
  await expect(env.setupEndpoint('counter', counter).ask.add(1)).rejects.toThrow('Oops!');
  expect(await event).toMatchObject({ method: 'onStart', error: { message: 'Oops!' } });
});

test("jest's fake timers drive this.timers, and do not stall messages", async () => {
  const env = await world.env();
  class Alarm extends Counter {
    set() {
      this.timers.after(60_000, () => this.add(1));
    }
  }
  jest.useFakeTimers();
  const alarm = env.setupEndpoint('alarm', new Alarm());
  await alarm.ask.set();
  jest.advanceTimersByTime(60_000);
  expect(await alarm.ask.add(0)).toBe(1);
  await env.shutdown();
});
