// A node's thread that no actor can block. It ends the process if that outlives its launcher, or a deadline.
import { Socket } from 'node:net';
import { parentPort, workerData } from 'node:worker_threads';
import { LIFELINE, ORPHAN_TIMEOUT, removeSockets } from './node-protocol.js';

const GRACE = 750;

function killIn(ms: number): void {
  setTimeout(kill, Math.min(ms + GRACE, 2 ** 31 - 1));
}

function kill(): void {
  try {
    if (lifeline.closed) removeSockets(workerData as string | undefined);
  } finally {
    process.kill(process.pid, 'SIGKILL');
  }
}

const lifeline = new Socket({ fd: LIFELINE })
  .on('error', () => {})
  .on('close', () => killIn(ORPHAN_TIMEOUT))
  .resume();
parentPort!.on('message', killIn);
