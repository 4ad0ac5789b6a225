/** The wait after `failures` earlier ones: it doubles up to `most`, less some jitter so that retries spread out. */
export function backoff(failures: number, first: number, most: number): number {
  return Math.min(first * 2 ** Math.min(failures, 30), most) * (1 - Math.random() / 4);
}
