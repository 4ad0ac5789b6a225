import type { EndpointStats, EnvStats } from '../env/stats.js';
import { describeActivity, describeAddress, describeDuration, describeThread } from './describe.js';
import { Exit } from './exit.js';
import { json, plain, print } from './output.js';
import { timeInTurns } from './rates.js';
import { type Column, table } from './table.js';
import { Target, type TargetFlags } from './target.js';

type Row = EndpointStats & { readonly node: string };

const NODE_COLUMNS: Column<EnvStats>[] = [
  { title: 'NODE', cell: ({ name }) => name },
  { title: 'PID', cell: ({ pid }) => pid, isNumber: true },
  { title: 'THREADS', cell: ({ threads }) => threads, isNumber: true },
  { title: 'ENDPOINTS', cell: ({ endpoints }) => endpoints.length, isNumber: true },
  { title: 'ADDRESS', cell: ({ address }) => describeAddress(address) },
];

const COLUMNS: Column<Row>[] = [
  { title: 'ENDPOINT', cell: ({ name }) => name },
  { title: 'NODE', cell: ({ node }) => node },
  { title: 'THREAD', cell: describeThread },
  { title: 'QUEUED', cell: ({ queued }) => queued, isNumber: true },
  { title: 'HANDLED', cell: ({ handled }) => handled, isNumber: true },
  { title: 'FAILED', cell: ({ failed }) => failed, isNumber: true },
  { title: 'BUSY', cell: (row) => describeDuration(timeInTurns(row)), isNumber: true },
  { title: 'NOW', cell: describeActivity },
];

export async function ls(where: string, flags: TargetFlags): Promise<Exit> {
  const stats = await (await Target.open(where, flags)).survey();
  const { nodes, unreachable } = stats;
  if (flags.json) await print(json(stats));
  else {
    const { compare } = new Intl.Collator('en', { numeric: true });
    const rows = nodes.flatMap(({ name: node, endpoints }) =>
      endpoints.map((endpoint) => ({ ...endpoint, node })).sort((a, b) => compare(a.name, b.name)),
    );
    await print([...table(NODE_COLUMNS, nodes), '', ...table(COLUMNS, rows)].join('\n'));
    for (const address of unreachable) {
      await print(`postloop: ${plain(describeAddress(address))} did not answer`, process.stderr);
    }
  }
  return unreachable.length > 0 ? Exit.Partial : Exit.Ok;
}
