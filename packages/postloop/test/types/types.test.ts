import { spawnSync } from 'node:child_process';

test('the files beside this one compile against the built declarations, and each expected error occurs', () => {
  const tsc = require.resolve('typescript/bin/tsc');
  const { stdout, status } = spawnSync(process.execPath, [tsc, '-p', __dirname], { encoding: 'utf8' });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
}, 180_000);
