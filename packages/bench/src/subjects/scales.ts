import { availableParallelism } from 'node:os';
import type { RpcEndpointRef, RpcEnv } from 'postloop';
import { liveBytes } from '../load/memory.js';
import { Scale } from './actors.js';

export interface Scales {
  /** The ids of the workers that are weighed. */
  threads: Set<number>;
  /** Bytes alive after a collection on the main thread and on those workers, and the process's resident size. */
  weigh(): Promise<{ live: number; rss: number }>;
}

/** Puts a scale on every thread of the env's shared loop. */
export async function placeScales(env: RpcEnv): Promise<Scales> {
  const byThread = new Map<number, RpcEndpointRef<Scale>>();
  for (let i = 0; i < 4 * availableParallelism(); i++) {
    const scale = await env.spawn(Scale);
    byThread.set(await scale.ask.thread(), scale);
  }
  return {
    threads: new Set(byThread.keys()),
    async weigh() {
      let live = 0;
      for (const scale of byThread.values()) live += await scale.ask.weigh();
      return { live: live + (await liveBytes()), rss: process.memoryUsage.rss() };
    },
  };
}
