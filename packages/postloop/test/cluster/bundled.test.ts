import { createRequire } from 'node:module';
import { join } from 'node:path';
import { dist, node, project } from '../loader/project.js';

const esbuild = createRequire(require.resolve('tsx/package.json'))('esbuild');

test('classes that a minifier has moved to chunks go by their exportName', async () => {
  const postloop = join(dist, 'index.js');
  const actor = (name) => `
    import postloop from ${JSON.stringify(postloop)};
    export class ${name} extends postloop.Actor {
      static readonly module = import.meta.url;
      static readonly exportName = '${name}';
      hello() { return 'from ${name}'; }
    }`;
  const directory = project({
    'package.json': '{ "type": "module" }',
    'room.ts': actor('Room'),
    'hall.ts': actor('Hall'),
    'main.ts': `
      import postloop from ${JSON.stringify(postloop)};
      import { Room } from './room';
      import { Hall } from './hall';
      const cluster = await postloop.LocalCluster.start({ nodes: 1, threads: 1 });
      for (const Class of [Room, Hall]) {
        const keyed = await cluster.keyed(Class);
        console.log(keyed.name, await keyed.get('k').ask.hello());
      }
      await cluster.shutdown();`,
  });
  esbuild.buildSync({
    ...{ absWorkingDir: directory, entryPoints: ['main.ts', 'room.ts', 'hall.ts'], outdir: 'dist' },
    ...{ bundle: true, minify: true, splitting: true, format: 'esm', platform: 'node', external: [postloop] },
  });
  expect(await node(['dist/main.js'], directory)).toBe('Room from Room\nHall from Hall\n');
});
