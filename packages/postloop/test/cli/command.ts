import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { SECRET } from '../support/world.js';

export const MAIN = join(__dirname, '../../dist/cli/main.js');

const running = new Set<ReturnType<typeof spawn>>();
afterEach(() => Promise.all([...running].map((child) => (child.kill('SIGKILL'), once(child, 'close')))));

/** Starts the command. `until` resolves to the first match in what it prints from then on or has printed since the last. */
export function start(args, { env = {}, cwd = undefined, nodeArgs = [] } = {}) {
  const child = spawn(process.execPath, [...nodeArgs, MAIN, ...args.map(String)], {
    env: { ...process.env, POSTLOOP_SECRET: SECRET, ...env },
    cwd,
  });
  running.add(child);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const ended = once(child, 'close').then(([code, signal]) => {
    running.delete(child);
    return { code: code ?? signal, ...output };
  });
  let read = 0;
  const until = async (pattern) => {
    for (;;) {
      const match = pattern.exec(output.stdout.slice(read));
      if (match) {
        read += match.index + match[0].length;
        return match;
      }
      if (!running.has(child)) throw new Error(`Ended without ${pattern}: ${JSON.stringify(output)}`);
      await Promise.race([once(child.stdout, 'data'), ended]);
    }
  };
  return { child, ended, until };
}

export function postloop(...args) {
  return start(args).ended;
}
