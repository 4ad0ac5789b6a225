import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const ROOT = join(__dirname, '../..');

const running = new Map<ChildProcess, Promise<unknown>>();
const folders: string[] = [];

afterEach(async () => {
  for (const child of running.keys()) child.kill('SIGKILL');
  await Promise.all(running.values());
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true });
});

/** An empty folder that lasts for one test. */
export function scratchFolder() {
  folders.push(mkdtempSync(join(tmpdir(), 'postloop-example-')));
  return folders.at(-1)!;
}

/** Starts a file under examples/ as `npm run example` does after its set-up. It is killed when the test ends. */
export function startExample(file: string, args: string[] = [], variables: Record<string, string> = {}) {
  const child = spawn(process.execPath, ['--import', 'tsx', join('examples', file), ...args], {
    cwd: ROOT,
    env: { ...process.env, ...variables },
  });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
      child.emit('output');
    });
  }
  const ended = once(child, 'close').then(([code]) => {
    running.delete(child);
    child.emit('output');
    return { code, ...output };
  });
  running.set(child, ended);

  async function printed(pattern: RegExp) {
    for (;;) {
      const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
      if (match) return match;
      if (!running.has(child)) throw new Error(`${file} never printed ${pattern}:\n${output.stdout}${output.stderr}`);
      await once(child, 'output');
    }
  }
  return { child, ended, printed };
}
