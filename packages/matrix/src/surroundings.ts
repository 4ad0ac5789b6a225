import { join } from 'node:path';
import { answers, type Check, RUNNERS, wrongBundles } from './runners.js';
import { Shell } from './shell.js';

const PARENT_FLAGS = [
  ['--max-old-space-size=512', '--expose-gc', '--stack-size=900', '--title=parent', 'main.cjs'],
  ['--inspect=127.0.0.1:0', '--enable-source-maps', '--unhandled-rejections', 'strict', 'main.mjs'],
  ['--require', './main.cjs', '--eval', '0'],
  ['--input-type=module', '--eval', 'await import("./main.mjs")'],
];

/** What surrounds a program, apart from its runner. Each is tried on every version of Node. */
export const SURROUNDINGS: Record<string, Check> = {
  async 'odd-path'(shell, workshop) {
    const { project } = await workshop.install([await workshop.tarball()], 'npm', `it's (100%20) #1 [東京] $x `);
    await RUNNERS.node!(new Shell(project, shell.nodePath), workshop);
  },

  async flags(shell) {
    for (const flags of PARENT_FLAGS) await answers(shell.cd('javascript').node(...flags));
    await shell.cd('javascript').node('--test', 'main.mjs');
  },

  parallelism: (shell) => shell.node('javascript/parallelism.mjs'),

  async addon(shell) {
    const headers = join(shell.nodePath, '../../include/node');
    const flags = ['-std=c++20', '-shared', '-fPIC', `-I${headers}`];
    if (process.platform === 'darwin') flags.push('-undefined', 'dynamic_lookup');
    await shell.cd('addon').run('c++', ...flags, 'addon.cc', '-o', 'addon.node');
    await shell.node('addon/main.mjs');
  },

  'wrong-bundles': wrongBundles,
};
