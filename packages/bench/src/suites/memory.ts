import { nodeSubject } from '../harness/subject.js';
import type { Suite } from '../harness/trials.js';
import { MIB } from '../load/messages.js';
import { figure, table } from '../report/markdown.js';

/** The queue's limit is low enough to be reached long before the first checkpoint. */
export const WORK = { messages: 10_000_000, maxQueuedBytes: 8 * MIB, spawns: 100_000, connections: 1000 };

/** Percentages of the work done. */
export const CHECKPOINTS = [20, 40, 60, 80, 100];

const LABELS = {
  flood: `${figure(WORK.messages)} sends to a slow actor, \`maxQueuedBytes\` ${WORK.maxQueuedBytes / MIB} MiB`,
  spawn: `${figure(WORK.spawns)} cycles of spawn, ask and stop`,
  connect: `${figure(WORK.connections)} cycles of connect, ask and disconnect`,
};

export const memory: Suite = {
  rounds: 1,
  trials: [{ name: 'memory', subjects: [nodeSubject('memory', 'postloop', 'cold')], probes: Object.keys(LABELS) }],
  report(results) {
    const header = ['Work', ...CHECKPOINTS.map((percent) => `${percent}% done`)];
    const rows = (key: string): string[][] =>
      Object.entries(LABELS).map(([probe, label]) => {
        const sample = results.postloop?.[probe];
        return [label, ...CHECKPOINTS.map((percent) => (sample ? (sample[key + percent]! / MIB).toFixed(1) : ''))];
      });
    return [
      table('MiB alive after a collection, all threads counted:', header, rows('live')),
      table('MiB resident:', header, rows('rss')),
    ];
  },
};
