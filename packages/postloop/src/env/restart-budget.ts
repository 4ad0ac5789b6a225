import { RpcError } from '../rpc-error.js';
import type { RestartOptions } from '../station/spawn-request.js';
import { backoff } from '../time/backoff.js';
import { now } from '../time/clock.js';
import { faultOf } from '../wire/notes.js';

const DEFAULTS = { maxRestarts: 10, within: 60_000, backoff: 25, maxBackoff: 2000 };

/** Counts restarts over a sliding window. */
export class RestartBudget {
  private readonly options: typeof DEFAULTS;
  private times: number[] = [];

  constructor(options: true | RestartOptions) {
    this.options = { ...DEFAULTS, ...(options === true ? {} : options) };
  }

  /** The wait before the next restart, or nothing if there may be none. */
  spend(): number | undefined {
    const { maxRestarts, within, backoff: first, maxBackoff } = this.options;
    const time = now();
    this.times = this.times.filter((earlier) => time - earlier < within);
    if (this.times.length >= maxRestarts) return undefined;
    return backoff(this.times.push(time) - 1, first, maxBackoff);
  }

  exhausted(last: unknown): RpcError {
    const { maxRestarts, within } = this.options;
    const spent = `it is not restarted after ${maxRestarts} restarts in ${within} ms (restart.maxRestarts)`;
    const { code, reason } = faultOf(last, 'RPC_RESTART_LIMIT', spent);
    return new RpcError(code, reason, 'not-run', last);
  }
}
