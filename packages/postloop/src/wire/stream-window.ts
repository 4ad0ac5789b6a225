/** How far a stream's producer may run ahead of its consumer, by weight. */
export const STREAM_WINDOW = 1024 * 1024;

/** No item weighs less than 1/1,024 of the window, so no more than 1,024 are ever read ahead. */
export function itemWeight(size: number): number {
  return Math.max(size, STREAM_WINDOW / 1024);
}
