import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { LocalCluster } from 'postloop';
import { Driver } from './driver.js';
import { Executor } from './executor.js';
import { filesUnder } from './input.js';

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      top: { type: 'string', default: '10' },
      executors: { type: 'string', default: String(Math.min(availableParallelism(), 4)) },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return console.log('Usage: npm start -- [--top N] [--executors N] [files or folders]');
  const limit = positive('--top', values.top);
  const nodes = positive('--executors', values.executors);
  // npm runs a script in the package's folder, and says in INIT_CWD where the user was.
  const paths = positionals.map((path) => resolve(process.env.INIT_CWD ?? '', path));
  const files = paths.length
    ? paths.flatMap((path) => filesUnder(path))
    : filesUnder(join(import.meta.dirname, '../..'), ['dist', 'pnpm-lock.yaml']);

  await using cluster = await LocalCluster.start({ nodes });
  cluster.on('nodeDown', ({ pid }) => console.error(`Executor ${pid} is gone`));
  const executors = await cluster.spawnPool(Executor, { loop: 'main' });
  const driver = await cluster.env.spawn(Driver, { args: [executors], loop: 'main' });
  console.error(`Executors are processes ${cluster.nodes.map(({ pid }) => pid).join(', ')}`);

  const result = await driver.with({ timeout: Infinity }).ask.count(files, limit);
  console.log(`words: ${result.words}, distinct: ${result.distinct}, files: ${result.files}`);
  for (const [word, count] of result.top) console.log(`${String(count).padStart(9)}  ${word}`);
}

function positive(option: string, text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new Error(`${option} takes a whole number above 0, not '${text}'`);
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
