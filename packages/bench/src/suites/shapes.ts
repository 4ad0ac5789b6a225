import { nodeSubject } from '../harness/subject.js';
import type { Suite } from '../harness/trials.js';
import { againstTarget, fastest, figure, table } from '../report/markdown.js';
import { THREAD_LIBRARIES } from './routes.js';

const SHAPES = [
  { name: 'tiny', label: 'One number', windows: [1, 256] },
  { name: 'nested', label: 'Nested record', windows: [1, 256] },
  { name: 'non-ascii', label: 'Non-ASCII text', windows: [1, 256] },
  { name: 'changing', label: 'Ever-changing keys', windows: [1, 256] },
  { name: 'rows', label: '10,000 rows', windows: [1, 4] },
];

const subjects = [nodeSubject('routes', 'thread'), ...THREAD_LIBRARIES.map((name) => nodeSubject('libraries', name))];

export const shapes: Suite = {
  rounds: 3,
  ms: 500,
  trials: SHAPES.map(({ name, windows }) => ({ name, subjects, probes: windows.map((window) => name + window) })),
  report(results) {
    const rows = SHAPES.flatMap(({ name, label, windows }) =>
      windows.map((window) => {
        const own = results.thread?.[name + window]?.rate;
        const peer = fastest(results, THREAD_LIBRARIES, name + window);
        return [
          `${label}, ${window} in flight`,
          figure(own),
          figure(peer?.rate),
          own && peer ? againstTarget(own / peer.rate, 1, peer.name) : '',
        ];
      }),
    );
    return [table('Echoes a second, to a thread:', ['Message', 'postloop', 'Best library', 'Ratio (target)'], rows)];
  },
};
