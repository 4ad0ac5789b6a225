import type { Dispatcher } from '../dispatch/dispatcher.js';
import type { Endpoint } from '../endpoint/endpoint.js';
import { Host } from '../endpoint/host.js';
import type { Loops } from '../loops/loops.js';
import type { MessageLoop } from '../loops/message-loop.js';
import { RpcError } from '../rpc-error.js';
import { STOP_TIMEOUT } from '../station/env-view.js';
import { type SpawnRequest, withoutClass } from '../station/spawn-request.js';
import type { Started } from '../station/station.js';
import { finishesBy, now } from '../time/clock.js';
import { faultOf } from '../wire/notes.js';
import { epitaphFor, Registration } from './registration.js';
import { Registry } from './registry.js';
import type { Reporter } from './reporter.js';
import { Supervision } from './supervision.js';

/** Why an instance did not start: it threw or was late, or else it was cut short from outside. */
interface Failure {
  readonly error: unknown;
  readonly isCutShort: boolean;
}

/**
 * Starts, restarts and stops the endpoints of one env. A death or a deadline acts at once, through `vacate` or `bury`;
 * whatever was awaiting the thread finds that out when it wakes.
 */
export class Supervisor {
  readonly registrations = new Registry();
  /** Whether calls to a name wait for a successor when its endpoint stops. */
  hasSuccessor: (name: string) => boolean = () => false;
  /** Called when an endpoint that a launcher would bring back is told to stop. */
  onDismissal: (name: string) => void = () => {};
  /** Aborted when the env begins to stop its endpoints. No new one starts after that. */
  readonly closing = new AbortController();

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly loops: Loops,
    private readonly startTimeout: number,
    private readonly reporter: Reporter,
  ) {}

  /** Takes the name at once, and resolves after `onStart`. What that throws is the spawner's to see, not retried. */
  async spawn(name: string, request: SpawnRequest, durable: boolean, parent?: Registration): Promise<void> {
    const registration = this.register(name, durable, parent);
    registration.supervision = Supervision.of(request);
    const failure = await this.launch(registration, request);
    if (!failure) return;
    if (!failure.isCutShort || !registration.supervision) throw this.giveUp(registration, failure.error);
    const error = await this.retry(registration, failure.error);
    if (error) throw error;
  }

  /** Registers an object that exists, on the main thread. Throws at once if it cannot be. */
  adopt(name: string, endpoint: Endpoint, concurrency?: number): Promise<void> {
    Host.check(endpoint);
    const registration = this.register(name, false, undefined);
    registration.loop = this.loops.join(name, { loop: 'main' });
    const started = this.loops.main.station.adopt(name, false, endpoint, concurrency);
    return this.open(registration, started, Infinity).then((failure) => {
      if (failure && !failure.isCutShort) throw this.giveUp(registration, failure.error);
    });
  }

  /** Brings back an endpoint that ran in another process, at once. If that died, it is reported as restarted. */
  async restore(request: SpawnRequest, durable: boolean, death?: RpcError): Promise<void> {
    const registration = this.register(request.name!, durable, undefined);
    registration.supervision = Supervision.of(request);
    registration.phase = 'restarting';
    const failure = await this.launch(registration, request);
    if (failure && (await this.retry(registration, failure.error))) return;
    if (death) this.reporter.restarted(registration.name, death);
  }

  /** Stops an endpoint for good, as a user asks. */
  dismiss(registration: Registration, deadline: number): Promise<void> {
    if (registration.durable) this.onDismissal(registration.name);
    registration.durable = false;
    return this.stop(registration, deadline);
  }

  /** Drains the endpoint, stops its children, then runs `onStop`. At the deadline it is ended as it stands. */
  async stop(registration: Registration, deadline: number): Promise<void> {
    registration.stopBy = Math.min(registration.stopBy ?? Infinity, deadline);
    if (registration.phase === 'running') void this.windDown(registration);
    else if (!registration.loop && registration.isUnwanted) this.bury(registration, undefined);
    if ((await finishesBy(deadline, registration.untilGone())) || registration.phase === 'gone') return;
    const { name, loop, phase } = registration;
    const turn = loop?.signpost.readFor(name);
    const doing = turn ? `It was in ${turn.method || 'a handler'}.` : `It was still ${phase}.`;
    const message = `'${name}' did not stop within the timeout of its stop or shutdown, and was ended. ${doing}`;
    const error = new RpcError('RPC_TIMEOUT', message, 'unknown');
    this.reporter.failed(name, 'stop', error);
    this.bury(registration, error);
  }

  /** A thread has died, with all its endpoints. */
  mourn(loop: MessageLoop, cause: unknown): void {
    const { code, reason } = faultOf(cause, 'RPC_ENDPOINT_STOPPED', 'its thread died');
    const death = new RpcError(code, reason, 'unknown', cause);
    for (const name of [...loop.names]) {
      const registration = this.registrations.get(name)!;
      const { phase, supervision } = registration;
      if (phase === 'starting' || phase === 'restarting') this.vacate(registration, death);
      else if (phase === 'running' && supervision) void this.restart(registration, death);
      else this.bury(registration, death);
    }
  }

  private register(name: string, durable: boolean, parent: Registration | undefined): Registration {
    if (this.closing.signal.aborted) {
      throw new RpcError('RPC_ENV_STOPPED', `Cannot start '${name}': the env has shut down`);
    }
    const registration = new Registration(this, name, durable, parent);
    this.registrations.add(registration);
    return registration;
  }

  private async launch(registration: Registration, request: SpawnRequest): Promise<Failure | undefined> {
    const { name, durable } = registration;
    const loop = (registration.loop = this.loops.join(name, request));
    const started = loop.api.start(name, durable, loop.kind === 'main' ? request : withoutClass(request));
    const failure = await this.open(registration, started, request.startTimeout ?? this.startTimeout);
    // No spawner is there to hear why a restart failed.
    if (failure && registration.phase === 'restarting') this.reporter.failed(name, 'onStart', failure.error);
    return failure;
  }

  /** Lets the held calls through once the instance has started. */
  private async open(registration: Registration, started: Promise<Started>, ms: number): Promise<Failure | undefined> {
    const { name, loop } = registration;
    const interruption = registration.nextChange();
    let failure: Failure | undefined;
    try {
      const ready = started.then(({ hasOnStop }) => (registration.hasOnStop = hasOnStop));
      if (!(await finishesBy(now() + ms, Promise.race([ready, interruption])))) {
        throw new RpcError('RPC_TIMEOUT', `'${name}' did not start within startTimeout (${ms} ms)`, 'unknown');
      }
    } catch (error) {
      failure = { error, isCutShort: false };
    }
    if (registration.loop !== loop) return { error: await interruption, isCutShort: true };
    if (failure) {
      this.vacate(registration, failureToStart(failure.error));
      return failure;
    }
    registration.phase = 'running';
    registration.lives++;
    registration.received = 0;
    registration.junction = loop!.junction;
    this.dispatcher.release(registration);
    if (registration.stopBy !== undefined) void this.windDown(registration);
    registration.notify();
    return undefined;
  }

  private async restart(registration: Registration, death: RpcError): Promise<void> {
    registration.phase = 'restarting';
    this.vacate(registration, death);
    if (!(await this.retry(registration, death))) this.reporter.restarted(registration.name, death);
  }

  /** Launches fresh instances until one starts. Otherwise the endpoint ends, and this resolves to the reason. */
  private async retry(registration: Registration, error: unknown): Promise<RpcError | undefined> {
    const { supervision, phase } = registration;
    const isOver = (): boolean => registration.phase === 'gone' || registration.isUnwanted;
    while (!isOver()) {
      const delay = supervision!.spend(error, phase === 'starting');
      if (delay instanceof RpcError) return this.bury(registration, delay);
      const backoff = finishesBy(now() + delay, registration.nextChange());
      await Promise.all([backoff, this.stopChildren(registration)]);
      if (isOver()) break;
      const failure = await this.launch(registration, supervision!.request);
      if (!failure) return undefined;
      error = failure.error;
    }
    return this.bury(registration, failureToStart(error));
  }

  private async windDown(registration: Registration): Promise<void> {
    const { name, loop } = registration;
    registration.phase = 'stopping';
    this.dispatcher.seal(registration);
    try {
      await loop!.api.drain(name, registration.stopBy!);
      await this.stopChildren(registration);
      if (registration.loop) await loop!.api.stop(name);
      this.bury(registration, undefined);
    } catch {
      // Only a thread's death fails these requests, and `mourn` has buried the endpoint.
    }
  }

  /** Children share their parent's deadline, and get a new one if they outlive it. */
  private async stopChildren({ children, phase, stopBy }: Registration): Promise<void> {
    if (!children) return;
    const deadline = phase === 'stopping' ? stopBy! : now() + STOP_TIMEOUT;
    await Promise.all([...children].map((child) => this.stop(child, deadline)));
  }

  /** Takes the endpoint off its thread, and fails the calls that it leaves unanswered. */
  private vacate(registration: Registration, error: RpcError | undefined): void {
    const { loop, name } = registration;
    registration.loop = undefined;
    this.dispatcher.cutOff(registration, epitaphFor(error));
    if (loop && error) this.loops.evict(name, loop);
    else if (loop) this.loops.leave(name, loop);
    registration.notify(error);
  }

  private giveUp(registration: Registration, error: unknown): unknown {
    this.bury(registration, failureToStart(error));
    return error;
  }

  private bury<Reason extends RpcError | undefined>(registration: Registration, error: Reason): Reason {
    if (registration.phase === 'gone') return error;
    const epitaph = epitaphFor(error);
    registration.phase = 'gone';
    this.registrations.remove(registration, epitaph);
    this.vacate(registration, error);
    void this.stopChildren(registration);
    // If it never ran, a successor would only fail in the same way.
    this.dispatcher.release(registration, registration.lives > 0 ? undefined : () => epitaph);
    this.reporter.terminated(registration.name, error);
    return error;
  }
}

function failureToStart(error: unknown): RpcError {
  const { code, reason } = faultOf(error, 'RPC_ENDPOINT_STOPPED', 'it failed to start');
  return new RpcError(code, reason, 'not-run', error);
}
