import { nodeSubject } from '../harness/subject.js';
import type { Suite } from '../harness/trials.js';
import { figure, lineTable, table, type Line } from '../report/markdown.js';

const CROWD: Line[] = [
  ['Live bytes per idle actor, all threads (target: at most 1,400)', ['crowd', 'weight', 'live']],
  ['Resident bytes per idle actor', ['crowd', 'weight', 'rss']],
  ['µs per spawn', ['crowd', '100k', 'spawn'], 'with 10,000', ['crowd', '10k', 'spawn']],
  ['µs per ask, spread over all actors', ['crowd', '100k', 'ask'], 'with 10,000', ['crowd', '10k', 'ask']],
];

const CPU: Line[] = [
  ['Idle, % of a core (target: under 1)', ['thread', 'idle', 'percent'], 'birpc', ['birpc', 'idle', 'percent']],
  ...Object.entries({
    paced: 'µs per ask at 1,000 a second (target: at most 1.5x)',
    'first-paced': 'The same over the first 15,000 asks, compiling included',
  }).map(([probe, label]): Line => [label, ['thread', probe, 'cpu'], 'birpc', ['birpc', probe, 'cpu']]),
];

export const footprint: Suite = {
  rounds: 3,
  ms: 2000,
  trials: [
    { name: 'actors', subjects: [nodeSubject('footprint', 'crowd', 'cold')], probes: ['weight', '10k', '100k'] },
    {
      name: 'cpu',
      // At this rate, V8 is compiling for the first 15 s.
      subjects: [nodeSubject('routes', 'thread', 8), nodeSubject('libraries', 'birpc', 8)],
      probes: ['idle', 'paced'],
    },
    {
      name: 'cold-cpu',
      subjects: [nodeSubject('routes', 'thread', 'cold'), nodeSubject('libraries', 'birpc', 'cold')],
      probes: ['first-paced'],
    },
    { name: 'busy-nodes', subjects: [nodeSubject('footprint', 'busy-nodes')], probes: ['busy1', 'busy256'] },
  ],
  report(results) {
    const busy = [1, 256].map((window) => {
      const sample = results['busy-nodes']?.[`busy${window}`];
      return [`${window}`, ...['rate', 'p99', 'cores', 'cpu'].map((key) => figure(sample?.[key]))];
    });
    return [
      lineTable('With 100,000 actors on the shared loop:', results, CROWD),
      lineTable('CPU of a process with one actor on a thread:', results, CPU),
      table(
        'Three nodes, each asking the next:',
        ['In flight per node', 'Asks a second', 'Worst p99, µs', 'Cores used', 'CPU per ask, µs'],
        busy,
      ),
    ];
  },
};
