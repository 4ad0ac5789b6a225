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
  [
    'µs per ask at 1,000 a second (target: at most 1.5x)',
    ['thread', 'paced', 'cpu'],
    'birpc',
    ['birpc', 'paced', 'cpu'],
  ],
];

export const footprint: Suite = {
  rounds: 3,
  ms: 2000,
  trials: [
    { name: 'actors', subjects: [nodeSubject('footprint', 'crowd', 'cold')], probes: ['weight', '10k', '100k'] },
    {
      name: 'cpu',
      // At this rate, code takes seconds to be compiled.
      subjects: [nodeSubject('routes', 'thread', 5), nodeSubject('libraries', 'birpc', 5)],
      probes: ['paced', 'idle'],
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
