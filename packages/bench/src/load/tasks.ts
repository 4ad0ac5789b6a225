import { availableParallelism } from 'node:os';
import type { Probe } from '../harness/subject.js';
import { asks } from './drive.js';

export const POOL_SIZE = availableParallelism();

export function fibonacci(n: number): number {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/** Tasks for a pool: one that is all overhead, and one of a few milliseconds. */
export function poolProbes(run: (n: number) => Promise<number>): Record<string, Probe> {
  function tasks(n: number, window: number): Probe {
    const expected = fibonacci(n);
    const task = (): Promise<number> => run(n);
    return (ms) => asks(window, ms, task, (reply) => reply === expected);
  }
  return { 'tiny-tasks': tasks(1, 256), 'heavy-tasks': tasks(27, 4 * POOL_SIZE) };
}
