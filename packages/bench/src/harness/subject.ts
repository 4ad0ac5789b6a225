import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

/** The figures from one timing, such as `rate`, `p50` and `p99`. */
export type Sample = Record<string, number>;

/** One kind of timing, lasting about `ms`. */
export type Probe = (ms: number) => Promise<Sample>;

/** What a subject written for Node sets up in its own process. */
export interface Rig {
  probes: Record<string, Probe>;
  close(): Promise<unknown>;
}

/** The default export of a module in `subjects/`. */
export type Rigs = Record<string, () => Promise<Rig>>;

export interface Command {
  file: string;
  args: string[];
  env?: Record<string, string>;
}

/**
 * A program under measurement, in any language. To each line `<probe> <ms>` on its standard input it answers with a
 * line of JSON: a sample, or `null` if it has no such probe. It exits when its input ends.
 */
export interface Subject {
  name: string;
  /** Each probe's warm-up as a multiple of its timing, or `'cold'` for a new process at every sample. */
  warmUp: number | 'cold';
  /** Builds the program if need be. Throws `NotInstalled` where it cannot run. */
  prepare(): Command;
}

/** The message says how to get what is missing. */
export class NotInstalled extends Error {}

/** The rig called `name` in `subjects/<module>.ts`. */
export function nodeSubject(module: string, name: string, warmUp: Subject['warmUp'] = 0.5): Subject {
  const host = fileURLToPath(new URL('host.js', import.meta.url));
  // A throwaway secret keeps the benchmark out of the user's config directory.
  const env = { POSTLOOP_SECRET: randomBytes(16).toString('hex') };
  return { name, warmUp, prepare: () => ({ file: process.execPath, args: [host, module, name], env }) };
}

export interface Running {
  sample(probe: string, ms: number): Promise<Sample | null>;
  stop(): Promise<unknown>;
}

export function start(name: string, { file, args, env }: Command): Running {
  const child = spawn(file, args, { env: { ...process.env, ...env }, stdio: ['pipe', 'pipe', 'inherit'] });
  const ended = new Promise((resolve) => {
    child.on('error', resolve).on('exit', (code, signal) => resolve(signal ?? `exit code ${code}`));
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  // A broken pipe means that the child is gone, which `sample` reports.
  child.stdin.on('error', () => {});
  return {
    async sample(probe, ms) {
      child.stdin.write(`${probe} ${Math.ceil(ms)}\n`);
      const line = await lines.next();
      if (line.done) throw new Error(`${name} ended during "${probe}": ${await ended}`);
      return JSON.parse(line.value) as Sample | null;
    },
    stop() {
      child.stdin.end();
      return ended;
    },
  };
}
