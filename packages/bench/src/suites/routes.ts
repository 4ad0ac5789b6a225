import { erlang, spark } from '../harness/runtimes.js';
import { nodeSubject, type Sample } from '../harness/subject.js';
import type { Results, Suite } from '../harness/trials.js';
import { barChart } from '../report/chart.js';
import { againstTarget, fastest, figure, table } from '../report/markdown.js';

export const THREAD_LIBRARIES = ['birpc', 'comlink', 'piscina', 'tinypool'];

const PROBES = ['ask1', 'ask256', 'send', 'mib'];
const TITLES = ['ask, 1 in flight', 'ask, 256 in flight', 'send', '1 MiB echo'];

const GROUPS = {
  'To another thread': ['thread', ...THREAD_LIBRARIES],
  'To another process': ['node', 'node-main', 'tls', 'erlang', 'spark', 'grpc-js'],
};

const ROUTES: Record<string, string> = {
  thread: 'postloop, thread',
  node: 'postloop, worker in a node',
  'node-main': "postloop, node's main loop",
  tls: 'postloop, worker over TLS',
};

/** At least `times` the rate of the fastest of `peers`. */
type Target = [times: number, ...peers: string[]];

/** For each route, a target for each probe. */
// prettier-ignore
const TARGETS: Record<string, Target[]> = {
  thread: [2, 5, 3, 1.5].map((times) => [times, ...THREAD_LIBRARIES]),
  node:        [[2, 'spark'],    [5, 'erlang'], [2, 'erlang'],   [1, 'erlang']],
  'node-main': [[1.5, 'erlang'], [7, 'erlang'], [2, 'erlang'],   [1, 'erlang']],
  tls:         [[1.2, 'spark'],  [4, 'erlang'], [1.5, 'erlang'], [2, 'grpc-js']],
};

/** With 256 asks in flight, even another process must beat the thread libraries. */
const BATCHING_TARGET: Target = [3, 'birpc', 'comlink', 'piscina'];

const label = (name: string): string => ROUTES[name] ?? name;

function verdict(results: Results, route: string, probe: string, [times, ...peers]: Target): string {
  const own = results[route]?.[probe]?.rate;
  const peer = fastest(results, peers, probe);
  return own && peer ? againstTarget(own / peer.rate, times, peer.name) : '';
}

function report(results: Results): string[] {
  const header = ['Contender', ...TITLES];
  const rows = (cell: (sample?: Sample) => string): string[][] =>
    Object.values(GROUPS)
      .flat()
      .map((name) => [label(name), ...PROBES.map((probe) => cell(results[name]?.[probe]))]);
  const rates = rows((sample) => figure(sample?.rate));
  const latencies = rows((sample) => (sample?.p50 ? `${figure(sample.p50)} / ${figure(sample.p99)}` : ''));
  const ratios = Object.entries(TARGETS).map(([route, targets]) => [
    label(route),
    ...targets.map((target, i) => verdict(results, route, PROBES[i]!, target)),
  ]);
  const batching = Object.keys(ROUTES).map((route) => [
    label(route),
    verdict(results, route, 'ask256', BATCHING_TARGET),
  ]);
  return [
    table('Messages a second:', header, rates),
    table('Latency in µs, p50 / p99:', header, latencies),
    table("postloop's rate over the peer's, with the target in brackets:", ['Route', ...TITLES], ratios),
    table('Against the best of birpc, comlink and piscina on a thread:', ['Route', TITLES[1]!], batching),
  ];
}

export const routes: Suite = {
  rounds: 5,
  ms: 700,
  trials: [
    {
      name: 'routes',
      probes: PROBES,
      subjects: [
        nodeSubject('routes', 'thread'),
        ...THREAD_LIBRARIES.map((name) => nodeSubject('libraries', name)),
        nodeSubject('routes', 'node'),
        erlang,
        nodeSubject('routes', 'node-main'),
        spark,
        nodeSubject('routes', 'tls'),
        nodeSubject('libraries', 'grpc-js'),
      ],
    },
  ],
  report,
};

export function routesChart(results: Results): string {
  const groups = Object.entries(GROUPS).map(([title, names]) => ({
    title,
    bars: names
      .filter((name) => name in results)
      .map((name) => ({
        label: label(name),
        highlighted: name in ROUTES,
        values: PROBES.map((probe) => results[name]![probe]?.rate),
      })),
  }));
  return barChart('Messages a second. Longer is better; each panel has its own scale.', TITLES, groups);
}
