import { join } from 'node:path';
import { RpcEnv } from 'postloop';
import { dist, project } from './project.js';

const members = '{ answer() { return 42 } }';

test.each([
  ['a.ts', `import { Actor } from 'postloop'; export class A extends Actor ${members}`],
  ['a.cjs', `exports.A = class extends require(${JSON.stringify(dist)}).Actor ${members}`],
])('%s loads by name on a main loop that runs inside jest', async (file, source) => {
  const env = await RpcEnv.create();
  try {
    const module = join(project({ [file]: source }), file);
    const ref = await env.spawn<{ answer(): number }>({ module, export: 'A' }, { loop: 'main' });
    expect(await ref.ask.answer()).toBe(42);
  } finally {
    await env.shutdown();
  }
});
