import { setTimeout } from 'node:timers/promises';

/** The wait, in ms, before a request that has failed is tried again. */
export const RETRY = 100;

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return setTimeout(Math.max(ms, 0), undefined, { signal }).catch(() => {});
}
