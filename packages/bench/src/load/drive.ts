// Ways to apply load and time it. Rates are per second and latencies in microseconds.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Sample } from '../harness/subject.js';

export function percentile(values: number[], fraction: number): number {
  const sorted = Float64Array.from(values).sort();
  const rank = (sorted.length - 1) * fraction;
  return (sorted[Math.floor(rank)]! + sorted[Math.ceil(rank)]!) / 2;
}

/** Keeps `window` asks in flight, and checks every reply. */
export async function asks<Reply>(
  window: number,
  ms: number,
  ask: (i: number) => Promise<Reply>,
  isReply: (reply: Reply, i: number) => boolean,
): Promise<Sample> {
  // Reading the clock for every ask would slow the fastest contenders most. An odd stride visits every caller.
  const stride = (window >> 4) | 1;
  const latencies: number[] = [];
  const start = performance.now();
  let now = start;
  let asked = 0;

  async function caller(): Promise<void> {
    while (now - start < ms) {
      const i = asked++;
      const timed = i % stride === 0;
      const sent = timed ? performance.now() : 0;
      if (!isReply(await ask(i), i)) throw new Error(`Wrong reply to ask ${i}`);
      if (timed) latencies.push(((now = performance.now()) - sent) * 1000);
    }
  }

  await Promise.all(Array.from({ length: window }, caller));
  const rate = (asked * 1000) / (performance.now() - start);
  return { rate, p50: percentile(latencies, 0.5), p99: percentile(latencies, 0.99) };
}

/** Repeats `batch`, which resolves to the amount of work that it did. */
export async function batches(ms: number, batch: () => Promise<number>): Promise<Sample> {
  const start = performance.now();
  let done = 0;
  do done += await batch();
  while (performance.now() - start < ms);
  return { rate: (done * 1000) / (performance.now() - start) };
}

/** Microseconds of CPU that this process has used, on all its threads. */
export function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** CPU per call, at one call a millisecond. */
export async function paced(ms: number, call: (i: number) => Promise<unknown>): Promise<Sample> {
  const before = cpuTime();
  const start = performance.now();
  for (let i = 0; i < ms; i++) {
    if (performance.now() - start < i) await sleep(1);
    await call(i);
  }
  return { cpu: (cpuTime() - before) / ms };
}

/** The percentage of one core used while nothing is asked. */
export async function idle(ms: number): Promise<Sample> {
  const before = cpuTime();
  await sleep(ms);
  return { percent: ((cpuTime() - before) / (ms * 1000)) * 100 };
}

/** Milliseconds until `work` resolves. */
export async function elapsed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
