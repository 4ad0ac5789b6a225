import { MessageChannel, type MessagePort } from 'node:worker_threads';

let nowhere: MessagePort | undefined;

/**
 * Gives buffers back to the allocator now, by transferring them to a closed port. Left to the garbage collector, large
 * ones pile up, and each new one then starts on cold pages.
 */
export function free(buffers: readonly ArrayBuffer[]): void {
  if (!nowhere) (nowhere = new MessageChannel().port1).close();
  nowhere.postMessage(undefined, buffers as ArrayBuffer[]);
}
