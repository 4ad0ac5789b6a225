import { Destination } from '../dispatch/destination.js';
import type { MessageLoop } from '../loops/message-loop.js';
import type { SpawnRequest } from '../station/spawn-request.js';
import { now } from '../time/clock.js';
import { isBuiltIn } from '../wire/endpoint-id.js';
import type { Envelope } from '../wire/envelope.js';
import type { Fault } from '../wire/notes.js';
import { decodeNote } from '../wire/parcel.js';
import type { RestartBudget } from './restart-budget.js';
import type { Supervisor } from './supervisor.js';

export const STOPPED: Fault = { code: 'RPC_ENDPOINT_STOPPED', reason: 'the endpoint has stopped' };

export type Phase =
  /** `settled` resolves once it is running or gone. Calls are held until then. */
  | { readonly name: 'starting' | 'restarting'; readonly settled: Promise<unknown> }
  | { readonly name: 'running' }
  | { readonly name: 'stopping'; readonly settled: Promise<void> }
  | { readonly name: 'gone' };

export const RUNNING: Phase = { name: 'running' };
export const GONE: Phase = { name: 'gone' };

/** The main thread's record of one endpoint, over all its lives. */
export class Registration extends Destination {
  phase = GONE;
  loop: MessageLoop | undefined;
  hasRun = false;
  hasOnStop = false;
  children: Set<Registration> | undefined;
  /** Called when a new life has begun, or the endpoint is gone. */
  watchers: Set<() => void> | undefined;
  /** Kept only if the endpoint restarts. */
  supervision: { readonly request: SpawnRequest; readonly budget: RestartBudget } | undefined;

  constructor(
    private readonly supervisor: Supervisor,
    readonly name: string,
    readonly durable: boolean,
    readonly parent: Registration | undefined,
    /** Differs for each instance that starts in this env. */
    public life: number,
  ) {
    super();
  }

  /** A resolver's names are never refused: their calls wait for a successor. */
  override refusal(): Fault | undefined {
    return this.phase.name === 'stopping' && !this.supervisor.hasSuccessor(this.name) ? STOPPED : undefined;
  }

  override stop(request: Envelope): Promise<void> | undefined {
    if (isBuiltIn(this.name)) return Promise.resolve();
    // While it starts, the request waits behind the calls that came before it.
    if (this.phase.name !== 'running' && this.phase.name !== 'stopping') return undefined;
    const [timeout] = decodeNote<[number]>(request);
    return this.supervisor.stop(this, now() + timeout);
  }

  override describe(): string | undefined {
    if (this.phase.name !== 'running') return `The endpoint is ${this.phase.name}.`;
    const { signpost } = this.loop!;
    const turn = signpost.blockedFor() > 1 && signpost.read();
    if (!turn) return undefined;
    return `Its thread has been busy in ${turn.method || 'a handler'} of '${turn.name}' for ${Math.round(turn.ms)} ms.`;
  }

  notify(): void {
    this.watchers?.forEach((watcher) => watcher());
    if (this.watchers?.size === 0) this.watchers = undefined;
  }
}
