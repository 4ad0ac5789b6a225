import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Shell } from './shell.js';
import { ROOT } from './workshop.js';

type Program = Map<string, string>;

/**
 * The programs in a page's `ts` blocks. A block that starts with a comment such as `// counter.ts` is that file, and
 * any other must compile alone. Where a name recurs a new program starts, which keeps the other files.
 */
function programsIn(page: string): Program[] {
  const blocks = [...readFileSync(join(ROOT, page), 'utf8').matchAll(/^```ts\r?\n([^]*?)^```/gm)];
  assert.ok(blocks.length > 0, `${page} has no ts block`);
  const programs: Program[] = [new Map()];
  for (const [index, [, code]] of blocks.entries()) {
    const name = /^\/\/ ([\w.-]+\.ts)\b/.exec(code!)?.[1] ?? `block-${index + 1}.ts`;
    if (programs.at(-1)!.has(name)) programs.push(new Map(programs.at(-1)));
    programs.at(-1)!.set(name, code!);
  }
  return programs;
}

/** Compiles each of a page's programs in a package of that type, and hands it to `run`. */
export async function tryPage(
  shell: Shell,
  page: string,
  type: 'module' | 'commonjs',
  run: (shell: Shell) => Promise<unknown>,
): Promise<void> {
  const compilerOptions = { module: 'node20', strict: true, isolatedModules: true, types: ['node'] };
  for (const program of programsIn(page)) {
    const inside = shell.cd(basename(mkdtempSync(join(shell.folder, 'page-'))));
    program.set('package.json', JSON.stringify({ type })).set('tsconfig.json', JSON.stringify({ compilerOptions }));
    for (const [name, text] of program) writeFileSync(join(inside.folder, name), text);
    await inside.tool('tsc', '--noEmit');
    await run(inside);
  }
}
