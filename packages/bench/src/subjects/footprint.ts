import { LocalCluster, RpcEnv, type RpcEndpointRef } from 'postloop';
import type { Probe, Rigs, Sample } from '../harness/subject.js';
import { asks, cpuTime, elapsed } from '../load/drive.js';
import { order } from '../load/messages.js';
import { Caller, Echo } from './actors.js';
import { placeScales } from './scales.js';

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export default {
  async crowd() {
    const env = await RpcEnv.create();
    const crowd: RpcEndpointRef<Echo>[] = [];

    async function growTo(size: number): Promise<void> {
      while (crowd.length < size)
        crowd.push(...(await Promise.all(Array.from({ length: 250 }, () => env.spawn(Echo)))));
    }

    /** The refs are kept, and so counted, as a program that uses its actors would keep them. */
    async function weight(): Promise<Sample> {
      const scales = await placeScales(env);
      const before = await scales.weigh();
      await growTo(100_000);
      const after = await scales.weigh();
      const threads = await Promise.all(crowd.map((actor) => actor.ask.thread()));
      if (!threads.every((id) => scales.threads.has(id))) throw new Error('Actors live on a thread that has no scale');
      return { live: (after.live - before.live) / crowd.length, rss: (after.rss - before.rss) / crowd.length };
    }

    function costsAt(size: number): Probe {
      const timedSpawns = 5000;
      // A prime step spreads the asks over the whole crowd.
      const ask = (i: number): Promise<unknown> => crowd[(i * 7919) % size]!.ask.echo(order.make(i));
      const isEcho = order.isEcho as (reply: unknown, i: number) => boolean;
      return async (ms) => {
        // Both sizes start with compiled code.
        await growTo(10_000);
        await Promise.all(crowd.splice(0).map((actor) => env.stop(actor)));
        await growTo(size - timedSpawns);
        const spawn = ((await elapsed(() => growTo(size))) * 1000) / timedSpawns;
        await Promise.all(crowd.map((_, i) => ask(i)));
        await asks(256, ms / 2, ask, isEcho);
        return { spawn, ask: 1e6 / (await asks(256, ms, ask, isEcho)).rate! };
      };
    }

    return { probes: { weight, '10k': costsAt(10_000), '100k': costsAt(100_000) }, close: () => env.shutdown() };
  },

  /** An actor on each of three nodes asks one on the next. */
  async 'busy-nodes'() {
    const cluster = await LocalCluster.start({ nodes: 3 });
    const echoes = await Promise.all(cluster.nodes.map((node) => node.spawn(Echo)));
    const callers = await Promise.all(
      cluster.nodes.map((node, i) => node.spawn(Caller, { args: [echoes.at(i - 1)!] })),
    );
    const totalCpuTime = async (): Promise<number> =>
      sum(await Promise.all(callers.map((caller) => caller.ask.processCpuTime()))) + cpuTime();

    function together(probe: string): Probe {
      return async (ms) => {
        const before = await totalCpuTime();
        const start = performance.now();
        const samples = await Promise.all(callers.map((caller) => caller.ask.run(probe, ms)));
        const seconds = (performance.now() - start) / 1000;
        const cores = ((await totalCpuTime()) - before) / 1e6 / seconds;
        const rate = sum(samples.map((sample) => sample.rate!));
        return { rate, cores, cpu: (cores * 1e6) / rate, p99: Math.max(...samples.map((sample) => sample.p99!)) };
      };
    }

    return { probes: { busy1: together('ask1'), busy256: together('ask256') }, close: () => cluster.shutdown() };
  },
} satisfies Rigs;
