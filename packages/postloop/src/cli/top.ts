import type { ClusterStats } from '../cluster/cluster.js';
import { now, pause } from '../time/clock.js';
import { Exit } from './exit.js';
import { json, print } from './output.js';
import { type Rates, ratesBetween } from './rates.js';
import { openScreen } from './screen.js';
import { Target, type TargetFlags } from './target.js';
import { type TopState, topView } from './top-view.js';

export interface TopFlags extends TargetFlags {
  readonly interval: number;
  readonly count?: number;
}

/** Takes a survey every `interval` ms, and compares it with the last one that succeeded. */
class Sampler {
  private takenAt = now();
  private triedAt = this.takenAt;

  constructor(
    private readonly target: Target,
    private last: ClusterStats,
  ) {}

  async next(interval: number): Promise<Rates> {
    // However long a survey takes, the target gets a rest before the next.
    const took = now() - this.triedAt;
    await pause(Math.max(interval - took, interval / 2));
    this.triedAt = now();
    const stats = await this.target.survey();
    const rates = ratesBetween(this.last, stats, now() - this.takenAt);
    [this.last, this.takenAt] = [stats, now()];
    return rates;
  }
}

/** A live table on a terminal. Anywhere else it prints reports one after another, by default just one. */
export async function top(where: string, flags: TopFlags): Promise<Exit> {
  const target = await Target.open(where, flags);
  const sampler = new Sampler(target, await target.survey());
  const { interval, count } = flags;
  if (process.stdout.isTTY && process.env.TERM !== 'dumb' && !flags.json && count === undefined) {
    return watch(where, sampler, interval);
  }
  let exit = Exit.Ok;
  for (let left = count ?? 1; left > 0; left--) {
    const rates = await sampler.next(interval);
    const text = (): string[] => topView(where, { rates }, Infinity, Infinity).map((line) => line.text);
    await print(flags.json ? json(rates) : text().join('\n') + (left > 1 ? '\n' : ''));
    if (rates.unreachable.length > 0) exit = Exit.Partial;
  }
  return exit;
}

/** A first report soon, so that the screen is not empty for a whole interval. */
const FIRST_INTERVAL = 250;

function watch(where: string, sampler: Sampler, interval: number): Promise<Exit> {
  return new Promise((resolve, reject) => {
    let state: TopState = {};
    const draw = openScreen(
      (width, height) => topView(where, state, width, height),
      () => resolve(Exit.Ok),
    );
    const refresh = async (): Promise<never> => {
      for (let wait = Math.min(interval, FIRST_INTERVAL); ; wait = interval) {
        try {
          state = { rates: await sampler.next(wait) };
        } catch (error) {
          state = { rates: state.rates, problem: String((error as Error).message).replace(/^.*? failed: /, '') };
        }
        draw();
      }
    };
    refresh().catch(reject);
  });
}
