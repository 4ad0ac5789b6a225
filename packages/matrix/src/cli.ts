import { parseArgs } from 'node:util';
import { PACKAGING } from './packaging.js';
import { type Check, RUNNERS } from './runners.js';
import { Shell } from './shell.js';
import { SURROUNDINGS } from './surroundings.js';
import { type Manager, Workshop } from './workshop.js';

interface Cell {
  readonly words: [name: string, manager: Manager, node: string];
  readonly check: Check;
}

const NODES = ['20', '22', '24'];

function cellsOf(checks: Record<string, Check>, managers: Manager[], nodes: string[]): Cell[] {
  return Object.entries(checks).flatMap(([name, check]) =>
    managers.flatMap((manager) => nodes.map((node): Cell => ({ words: [name, manager, node], check }))),
  );
}

const all = [
  ...cellsOf(RUNNERS, ['npm', 'pnpm'], NODES).filter(({ words }) => !/^type-stripping .* 20$/.test(words.join(' '))),
  ...cellsOf(SURROUNDINGS, ['npm'], NODES),
  ...cellsOf(PACKAGING, ['npm'], ['20']),
];

// Each argument narrows the cells, and commas give alternatives: `jest,vitest pnpm 24`.
const { values, positionals } = parseArgs({ allowPositionals: true, options: { list: { type: 'boolean' } } });
const wanted = positionals.map((argument) => argument.split(','));
const cells = all.filter(({ words }) => wanted.every((any) => any.some((word) => words.includes(word))));
if (cells.length === 0 || wanted.flat().some((word) => !all.some(({ words }) => words.includes(word)))) {
  console.error(`'${positionals.join(' ')}' does not name cells. See them with: npm run matrix -- --list`);
  process.exitCode = 2;
} else if (values.list) {
  for (const { words } of cells) console.log(...words);
} else {
  using workshop = new Workshop();
  process.on('SIGINT', () => {
    workshop[Symbol.dispose]();
    process.exit(130);
  });
  let passed = 0;
  for (const { words, check } of cells) {
    const [, manager, node] = words;
    const start = performance.now();
    try {
      await check(new Shell(await workshop.project(manager), await workshop.node(Number(node))), workshop);
      passed++;
      console.log('ok    ', ...words, `(${((performance.now() - start) / 1000).toFixed(1)} s)`);
    } catch (error) {
      console.log('FAILED', ...words, `\n${(error as Error).message}\n`);
      process.exitCode = 1;
    }
  }
  console.log(`${passed} of ${cells.length} cells passed`);
}
