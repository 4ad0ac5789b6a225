import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onThread, project } from './project.js';

const source = `import { unit } from './unit.js';
  class Base { kept = 'base'; set watched(value: number) { (this as any).seen = value } }
  class Plain extends Base { kept!: string; watched = 1; 'a b' = unit }
  export class A extends Plain {
    double = this.n * 2 * unit;
    #triple = this.n * 3;
    constructor(private n: number) {
      super();
      (this as any).sum = this.double + this.#triple + this.late;
    }
    late = this.n;
    fail = () => { throw new Error('line 12') };
  }`;
const body = `const a = new (await load('a.ts'))(5);
  try { a.fail() } catch ({ stack }) { return { ...a, fail: Number(/a\\.ts:(\\d+)/.exec(stack)[1]) } }`;
const common = { n: 5, late: expect.anything(), 'a b': 1, fail: 12 };
const assigned = { ...common, kept: 'base', seen: 1, double: 10, sum: 30 };
const defined = { ...common, late: undefined, kept: undefined, watched: 1, double: NaN, sum: NaN };

test('fields follow the options that tsconfig.json inherits, also after those change', async () => {
  const directory = project({
    'a.ts': source,
    'unit.ts': 'export const unit = 1',
    'tsconfig.json': '{ "extends": "./base.json" }',
  });
  for (const [compilerOptions, expected] of [
    [{ target: 'ES2020' }, assigned],
    [{ target: 'es2022' }, defined],
    [{ target: 'esnext', useDefineForClassFields: false }, assigned],
    [{ target: 'es2017', useDefineForClassFields: true }, defined],
  ]) {
    writeFileSync(join(directory, 'base.json'), JSON.stringify({ compilerOptions }));
    expect(await onThread(directory, body)).toEqual(expected);
  }
});
