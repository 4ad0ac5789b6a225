import { percentile } from '../load/drive.js';
import { NotInstalled, start, type Command, type Running, type Sample, type Subject } from './subject.js';

/** The untimed work before each timing, as a multiple of it. */
const RUN_UP = 0.5;

/** Subjects that are alive together and take turns at the same probes. */
export interface Trial {
  name: string;
  subjects: Subject[];
  probes: string[];
}

export interface Pace {
  rounds: number;
  ms: number;
}

/** Medians by subject, then by probe. */
export type Results = Record<string, Record<string, Sample>>;

export interface Suite {
  rounds: number;
  /** Absent where the amount of work is fixed. */
  ms?: number;
  trials: Trial[];
  /** Blocks of Markdown, for whichever parts were run. */
  report(results: Results): string[];
}

/** Narrows trials to the named trials or probes, and to the named subjects. An empty list keeps all. */
export function select(trials: Trial[], parts: string[], only: string[]): Trial[] {
  const knownParts = trials.flatMap((trial) => [trial.name, ...trial.probes]);
  const knownSubjects = trials.flatMap((trial) => trial.subjects.map((subject) => subject.name));
  requireKnown('part', parts, knownParts);
  requireKnown('contender', only, knownSubjects);
  const selected = trials
    .map(({ name, subjects, probes }) => ({
      name,
      subjects: subjects.filter((subject) => only.length === 0 || only.includes(subject.name)),
      probes: probes.filter((probe) => parts.length === 0 || parts.includes(name) || parts.includes(probe)),
    }))
    .filter(({ subjects, probes }) => subjects.length > 0 && probes.length > 0);
  if (selected.length === 0) throw new Error(`None of ${only.join(', ')} takes part in ${parts.join(', ')}`);
  return selected;
}

function requireKnown(kind: string, names: string[], known: string[]): void {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new Error(`This suite has no ${kind} "${unknown}". It has: ${[...new Set(known)].join(', ')}`);
}

/** Runs trials one after another. `missing` has a sentence for each subject that is not installed. */
export async function runTrials(trials: Trial[], pace: Pace): Promise<{ results: Results; missing: string[] }> {
  const results: Results = {};
  const missing: string[] = [];
  for (const { subjects, probes } of trials) {
    const entrants = new Map<string, Running>();
    try {
      for (const subject of subjects) {
        try {
          const command = subject.prepare();
          const running = subject.warmUp === 'cold' ? cold(subject.name, command) : start(subject.name, command);
          entrants.set(subject.name, subject.warmUp === 'cold' ? running : withRunUp(running));
          await warmUp(subject, running, probes, pace.ms);
        } catch (error) {
          if (!(error instanceof NotInstalled)) throw error;
          missing.push(`Not run: ${subject.name}. ${error.message}`);
        }
      }
      await interleave(entrants, probes, pace, results);
    } finally {
      progress('');
      await Promise.all([...entrants.values()].map((running) => running.stop()));
    }
  }
  return { results, missing };
}

function cold(name: string, command: Command): Running {
  return {
    sample(probe, ms) {
      const running = start(name, command);
      return running.sample(probe, ms).finally(running.stop);
    },
    stop: async () => {},
  };
}

/** A subject idles for seconds between its turns, in which V8 drops compiled code and shrinks its heap. */
function withRunUp({ sample, stop }: Running): Running {
  return { sample: (probe, ms) => sample(probe, ms * RUN_UP).then(() => sample(probe, ms)), stop };
}

async function warmUp({ name, warmUp }: Subject, running: Running, probes: string[], ms: number): Promise<void> {
  if (warmUp === 'cold') return;
  progress(`warming up ${name}`);
  for (const probe of probes) await running.sample(probe, ms * warmUp);
}

/** Only one subject works at a time, and figures that will be compared are taken seconds apart. */
async function interleave(entrants: Map<string, Running>, probes: string[], pace: Pace, into: Results): Promise<void> {
  const cells = probes.flatMap((probe) => [...entrants.keys()].map((name) => ({ name, probe, taken: [] as Sample[] })));
  for (let round = 1; round <= pace.rounds; round++) {
    for (const { name, probe, taken } of cells) {
      progress(`round ${round} of ${pace.rounds}: ${name}, ${probe}`);
      const sample = await entrants.get(name)!.sample(probe, pace.ms);
      if (sample) taken.push(sample);
    }
  }
  for (const { name, probe, taken } of cells) if (taken.length > 0) (into[name] ??= {})[probe] = medians(taken);
}

function medians(samples: Sample[]): Sample {
  const figures = (key: string): number[] => samples.map((sample) => sample[key]!);
  return Object.fromEntries(Object.keys(samples[0]!).map((key) => [key, percentile(figures(key), 0.5)]));
}

function progress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
}
