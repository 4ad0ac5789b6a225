import { spawnSync } from 'node:child_process';
import { nodeSubject, NotInstalled, type Subject } from '../harness/subject.js';
import type { Suite } from '../harness/trials.js';
import { figure, table } from '../report/markdown.js';

export const KEYS = Number(process.env.BENCH_KEYS ?? 100_000);

/** etcd 3.4 starts on arm64 only when it is told to. */
export const ETCD_ENV = { ...process.env, ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }) };

const PHASES = {
  start: `Start ${figure(KEYS)} keys`,
  call: 'Ask each again, finding it alive',
  rest: 'No calls',
};

const COLUMNS = {
  seconds: 'Seconds',
  rate: 'Asks a second',
  requests: 'etcd requests',
  events: 'Watch events',
  renewals: 'Lease renewals',
  rss: 'MiB resident, both nodes',
};

const rig = nodeSubject('keys', 'etcd', 'cold');
const etcd: Subject = {
  ...rig,
  prepare() {
    if (!(Number.isInteger(KEYS) && KEYS > 0)) throw new Error('BENCH_KEYS takes a positive whole number');
    if (!spawnSync('etcd', ['--version'], { env: ETCD_ENV }).error) return rig.prepare();
    throw new NotInstalled('`etcd` is not on `PATH`: install it (`apt-get install etcd-server`).');
  },
};

export const keys: Suite = {
  rounds: 1,
  trials: [{ name: 'keys', subjects: [etcd], probes: ['keys'] }],
  report(results) {
    const rows = Object.entries(PHASES).map(([phase, label]) => [
      label,
      ...Object.keys(COLUMNS).map((column) => figure(results.etcd?.keys?.[`${phase} ${column}`])),
    ]);
    const caption = "Two nodes and a caller on etcd. The counts are from etcd's own metrics:";
    return [table(caption, ['Phase', ...Object.values(COLUMNS)], rows)];
  },
};
