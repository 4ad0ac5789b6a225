// The process of a subject written for Node. It loads one module of rigs, so that no contender pays for another.
import { createInterface } from 'node:readline';
import type { Rigs } from './subject.js';

const [module, name] = process.argv.slice(2);
const { default: rigs } = (await import(`../subjects/${module}.js`)) as { default: Rigs };
const rig = await rigs[name!]!();

for await (const line of createInterface(process.stdin)) {
  const [probe, ms] = line.split(' ');
  console.log(JSON.stringify((await rig.probes[probe!]?.(Number(ms))) ?? null));
}
await rig.close();
process.exit();
