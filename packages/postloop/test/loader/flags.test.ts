import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { dist, node, project } from './project.js';

const parent = `
  const { threadExecArgv, nodeExecArgv } = require(${JSON.stringify(join(dist, 'loader/flags.js'))});
  console.log('parent ran');
  new (require('node:worker_threads').Worker)('./child.cjs', { execArgv: threadExecArgv() }).on('exit', () => {
    require('node:child_process').fork('./child.cjs', { execArgv: nodeExecArgv() });
  });`;
const directory = project({
  'package.json': '{ "imports": { "#mode": { "custom": "./custom.cjs", "default": "./plain.cjs" } } }',
  'custom.cjs': 'module.exports = "custom"',
  'plain.cjs': 'module.exports = "plain"',
  'child.cjs': `console.log('child', require('#mode'), typeof gc, require('node:inspector').url() ? 'inspected' : 'alone')`,
  'parent.cjs': parent,
});

test.each([
  ['-e', ['-e', parent]],
  ['-p', ['-p', parent]],
  ['--input-type', ['--input-type', 'module', '--eval=import "./parent.cjs"']],
  ['--require', ['-r', './parent.cjs', '-e', '0']],
  ['--import tsx', ['--import', pathToFileURL(require.resolve('tsx')).href, 'parent.cjs']],
  ['ts-node', ['-e', `process.execArgv.push('--expose-gc', '/ts-node/dist/bin.js', '-T'); ${parent}`]],
  ['--test', ['--test', 'parent.cjs']],
  ['--title', ['--title', 'parent', '--max_old_space_size=200', 'parent.cjs']],
])('under %s a thread and a node start, and the parent runs once', async (_, args) => {
  const output = await node(args, directory);
  expect(output.match(/parent ran|child plain/g)).toEqual(['parent ran', 'child plain', 'child plain']);
});

test('conditions and V8 flags carry over, and a node opens no inspector', async () => {
  const output = await node(['--inspect=127.0.0.1:0', '--expose-gc', '-C', 'custom', 'parent.cjs'], directory);
  expect(output.match(/child custom function/g)).toHaveLength(2);
  expect(output).toMatch(/alone\n$/);
});
