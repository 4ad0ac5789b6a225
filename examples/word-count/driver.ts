import { Actor, RpcError, type PoolRef, type RpcEndpointRef } from 'postloop';
import type { Executor } from './executor.js';
import { splitsOf, type Split } from './input.js';

const ATTEMPTS = 4;

export interface Result {
  files: number;
  words: number;
  distinct: number;
  top: [word: string, count: number][];
}

/** Cuts a job into tasks, hands them to the executors, and adds up what they find. */
export class Driver extends Actor {
  static readonly module = import.meta.url;

  constructor(private readonly executors: PoolRef<Executor>) {
    super();
  }

  async count(paths: string[], limit: number): Promise<Result> {
    const files: Split[][] = [];
    for (const path of paths) {
      const splits = await splitsOf(path);
      if (splits) files.push(splits);
      else console.error(`Skipped ${path}: it is binary, or not UTF-8 text`);
    }
    if (files.length === 0) throw new Error('Found no UTF-8 text files');

    const totals = [...(await this.#runAll(files.flat()))];
    totals.sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1));
    const words = totals.reduce((sum, [, count]) => sum + count, 0);
    return { files: files.length, words, distinct: totals.length, top: totals.slice(0, limit) };
  }

  async #runAll(tasks: Split[]): Promise<Map<string, number>> {
    const totals = new Map<string, number>();
    const tenths = (done: number): number => Math.floor((10 * done) / tasks.length);
    // The executors share one iterator, so each takes the next task when it is free.
    const waiting = tasks.values();
    let done = 0;
    const work = async (executor: RpcEndpointRef<Executor>): Promise<void> => {
      for (const task of waiting) {
        for (const [word, count] of await this.#run(executor, task)) totals.set(word, (totals.get(word) ?? 0) + count);
        if (tenths(++done) > tenths(done - 1)) console.error(`${done} of ${tasks.length} tasks done`);
      }
    };
    await Promise.all(this.executors.members.map(work));
    return totals;
  }

  /** postloop resends nothing, but counting twice is harmless. The ref holds the new ask for a replacement. */
  async #run(executor: RpcEndpointRef<Executor>, task: Split): Promise<Map<string, number>> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await executor.ask.count(task);
      } catch (error) {
        if (!(error instanceof RpcError) || attempt === ATTEMPTS) throw error;
        console.error(`Running a task again after ${error.code}`);
      }
    }
  }
}
