import { setMaxListeners } from 'node:events';
import { clearInterval, setInterval } from 'node:timers';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import type { Endpoint } from '../endpoint/endpoint.js';
import { Host } from '../endpoint/host.js';
import type { Loops } from '../loops/loops.js';
import type { MessageLoop } from '../loops/message-loop.js';
import { RpcError } from '../rpc-error.js';
import { STOP_TIMEOUT } from '../station/env-view.js';
import { type SpawnRequest, withoutClass } from '../station/spawn-request.js';
import type { Started } from '../station/station.js';
import { finishesBy, now, pause } from '../time/clock.js';
import { isBuiltIn } from '../wire/endpoint-id.js';
import { type Fault, faultOf } from '../wire/notes.js';
import { GONE, Registration, RUNNING, STOPPED } from './registration.js';
import { RestartBudget } from './restart-budget.js';

/** How many of the endpoints that ended last are remembered, to tell late callers why. */
const EPITAPHS = 1024;
/** A `spawn` waits for no more restarts than this, whatever its budget. */
const FIRST_ATTEMPTS = 10;

export interface SupervisorEvents {
  restarted(name: string, error: RpcError): void;
  terminated(name: string, error: RpcError | undefined): void;
  stuck(name: string, error: RpcError): void;
}

/** Starts, restarts and stops the endpoints of one env. */
export class Supervisor {
  readonly registrations = new Map<string, Registration>();
  /** Whether calls to a name wait for a successor when its endpoint stops. */
  hasSuccessor: (name: string) => boolean = () => false;
  /** Aborted when the env begins to shut down. Nothing starts after that. */
  readonly closing = new AbortController();
  private readonly epitaphs = new Map<string, Fault>();
  private lives = 0;
  private userEndpoints = 0;
  private keepAlive: NodeJS.Timeout | undefined;

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly loops: Loops,
    private readonly startTimeout: number,
    private readonly events: SupervisorEvents,
  ) {
    setMaxListeners(0, this.closing.signal);
  }

  /** Why there is no endpoint of this name, if there was one lately. */
  epitaph(name: string): Fault | undefined {
    return this.epitaphs.get(name);
  }

  /** Takes the name at once, and resolves after `onStart`. */
  async spawn(name: string, request: SpawnRequest, durable: boolean, parent?: Registration): Promise<void> {
    const registration = this.register(name, durable, parent);
    if (request.restart) registration.supervision = { request, budget: new RestartBudget(request.restart) };
    await this.settle(registration, 'starting', this.launchFirst(registration, request));
  }

  /** Registers an object that exists, on the main thread. Throws at once if it cannot be. */
  adopt(name: string, endpoint: Endpoint, concurrency?: number): Promise<void> {
    Host.check(endpoint);
    const registration = this.register(name, false, undefined);
    const loop = (registration.loop = this.loops.join(name, { loop: 'main' }));
    const started = this.loops.main.station.adopt(name, false, endpoint, concurrency);
    return this.settle(
      registration,
      'starting',
      started.then((started) => this.open(registration, loop, started)),
    );
  }

  /** Drains the endpoint, stops its children, then runs `onStop`. At the deadline it is ended as it stands. */
  stop(registration: Registration, deadline: number): Promise<void> {
    const { phase, name } = registration;
    if (phase.name === 'gone') return Promise.resolve();
    let work: Promise<unknown>;
    if (phase.name === 'stopping') work = phase.settled;
    else if (phase.name === 'running') work = this.wind(registration, deadline);
    else work = phase.settled.then(() => this.stop(registration, deadline));
    return finishesBy(deadline, work).then((isInTime) => {
      if (isInTime || registration.phase.name === 'gone') return;
      const doing = registration.loop?.signpost.readFor(name);
      const where = doing ? ` Its last turn was ${doing.method || 'a handler'}.` : '';
      const message = `'${name}' did not stop within the timeout of its stop or shutdown, and was ended.${where}`;
      const error = new RpcError('RPC_TIMEOUT', message, 'unknown');
      this.events.stuck(name, error);
      this.bury(registration, error);
    });
  }

  /** A thread has died, with all its endpoints. */
  mourn(loop: MessageLoop, cause: unknown): void {
    const error = deathError(cause);
    for (const name of [...loop.names]) {
      const registration = this.registrations.get(name)!;
      // Whoever is starting or stopping an endpoint hears of the death from the thread's own request.
      if (registration.phase.name !== 'running') continue;
      this.vacate(registration, { code: error.code, reason: error.message, cause });
      if (!registration.supervision) this.bury(registration, error);
      else {
        const restarted = this.relaunch(registration, error, Infinity).then(() => this.events.restarted(name, error));
        this.settle(registration, 'restarting', restarted).catch(() => {});
      }
    }
  }

  private register(name: string, durable: boolean, parent: Registration | undefined): Registration {
    if (this.closing.signal.aborted)
      throw new RpcError('RPC_ENV_STOPPED', `Cannot start '${name}': the env has shut down`);
    if (this.registrations.has(name))
      throw new RpcError('RPC_NAME_TAKEN', `There is already an endpoint named '${name}'`);
    const registration = new Registration(this, name, durable, parent, ++this.lives);
    this.registrations.set(name, registration);
    this.epitaphs.delete(name);
    if (parent) (parent.children ??= new Set()).add(registration);
    if (!isBuiltIn(name) && this.userEndpoints++ === 0) this.keepAlive = setInterval(() => {}, 2 ** 30);
    return registration;
  }

  /** Holds the endpoint's calls during `start`, and buries it if that fails. */
  private settle(registration: Registration, name: 'starting' | 'restarting', start: Promise<void>): Promise<void> {
    const settled = start.catch((error: unknown) => {
      const isOwn = error instanceof RpcError && error.code === 'RPC_RESTART_LIMIT';
      const { code, reason } = faultOf(error, 'RPC_ENDPOINT_STOPPED', 'it failed to start');
      this.bury(registration, isOwn ? error : new RpcError(code, reason, 'not-run', error));
      throw error;
    });
    registration.phase = { name, settled: settled.catch(() => {}) };
    return settled;
  }

  /** What a constructor or `onStart` throws the first time is the spawner's to see. Only a death is tried again. */
  private async launchFirst(registration: Registration, request: SpawnRequest): Promise<void> {
    try {
      await this.launch(registration, request);
    } catch (error) {
      if (!registration.supervision || !deaths.has(error as RpcError)) throw error;
      await this.relaunch(registration, error, FIRST_ATTEMPTS);
    }
  }

  private async relaunch(registration: Registration, error: unknown, attempts: number): Promise<void> {
    const { request, budget } = registration.supervision!;
    const { signal } = this.closing;
    for (;;) {
      await this.stopChildren(registration, now() + STOP_TIMEOUT);
      const delay = attempts-- > 0 ? budget.spend() : undefined;
      if (delay === undefined) throw budget.exhausted(error);
      await pause(delay, signal);
      if (signal.aborted || registration.phase.name === 'gone') throw error;
      try {
        return await this.launch(registration, request);
      } catch (failure) {
        error = failure;
      }
    }
  }

  private async launch(registration: Registration, request: SpawnRequest): Promise<void> {
    const { name, durable } = registration;
    const { startTimeout = this.startTimeout } = request;
    const loop = (registration.loop = this.loops.join(name, request));
    try {
      const started = loop.api.start(name, durable, loop.kind === 'main' ? request : withoutClass(request));
      const isInTime = await finishesBy(now() + startTimeout, Promise.race([started, this.burialOf(registration)]));
      if (!isInTime) {
        throw new RpcError(
          'RPC_TIMEOUT',
          `'${name}' did not start within startTimeout (${startTimeout} ms)`,
          'unknown',
        );
      }
      this.open(registration, loop, await started);
    } catch (error) {
      this.vacate(registration, STOPPED);
      throw loop.isDead ? deathError(error) : error;
    }
  }

  private open(registration: Registration, loop: MessageLoop, { hasOnStop }: Started): void {
    if (registration.loop !== loop) throw endedEarly(registration);
    if (loop.isDead) throw new Error('it ended just as the endpoint had started');
    registration.phase = RUNNING;
    if (registration.hasRun) registration.life = ++this.lives;
    registration.hasRun = true;
    registration.received = 0;
    registration.hasOnStop = hasOnStop;
    registration.junction = loop.junction;
    this.dispatcher.release(registration);
    registration.notify();
  }

  private wind(registration: Registration, deadline: number): Promise<void> {
    const { name } = registration;
    const { api } = registration.loop!;
    const wind = async (): Promise<void> => {
      try {
        await api.drain(name);
        await this.stopChildren(registration, deadline);
        if (registration.phase.name !== 'gone') await api.stop(name);
        this.bury(registration, undefined);
      } catch (cause) {
        this.bury(registration, deathError(cause));
      }
    };
    this.dispatcher.seal(registration);
    const settled = wind();
    registration.phase = { name: 'stopping', settled };
    return settled;
  }

  private async stopChildren({ children }: Registration, deadline: number): Promise<void> {
    if (children) await Promise.all([...children].map((child) => this.stop(child, deadline)));
  }

  /** Takes the endpoint off its thread, and fails the calls that it leaves unanswered. */
  private vacate(registration: Registration, fault: Fault): void {
    const { loop, name } = registration;
    if (!loop) return;
    registration.loop = undefined;
    this.dispatcher.cutOff(registration, fault);
    if (fault !== STOPPED || registration.phase.name !== 'stopping') loop.api.remove(name).catch(() => {});
    this.loops.leave(name, loop);
  }

  private bury(registration: Registration, error: RpcError | undefined): void {
    if (registration.phase.name === 'gone') return;
    const { name, parent, hasRun } = registration;
    const code = error?.code === 'RPC_RESTART_LIMIT' ? error.code : STOPPED.code;
    const fault: Fault = error ? { code, reason: error.message, cause: error.cause } : STOPPED;
    this.vacate(registration, fault);
    registration.phase = GONE;
    this.registrations.delete(name);
    parent?.children?.delete(registration);
    this.epitaphs.set(name, fault);
    if (this.epitaphs.size > EPITAPHS) this.epitaphs.delete(this.epitaphs.keys().next().value!);
    if (!isBuiltIn(name) && --this.userEndpoints === 0) clearInterval(this.keepAlive);
    void this.stopChildren(registration, now() + STOP_TIMEOUT);
    // If it never ran, a successor would only fail in the same way.
    this.dispatcher.release(registration, hasRun ? undefined : () => fault);
    registration.notify();
    if (!isBuiltIn(name)) this.events.terminated(name, error);
  }

  /** Rejects if the endpoint is buried, so that nothing waits on a start that has been given up. */
  private burialOf(registration: Registration): Promise<never> {
    return new Promise((_, reject) => {
      const watcher = (): void => {
        registration.watchers?.delete(watcher);
        if (registration.phase === GONE) reject(endedEarly(registration));
      };
      (registration.watchers ??= new Set()).add(watcher);
    });
  }
}

function endedEarly({ name }: Registration): RpcError {
  return new RpcError('RPC_ENDPOINT_STOPPED', `'${name}' was ended while it was starting`, 'unknown');
}

const deaths = new WeakSet<RpcError>();

function deathError(cause: unknown): RpcError {
  const { code, reason } = faultOf(cause, 'RPC_ENDPOINT_STOPPED', 'its thread died');
  const error = new RpcError(code, reason, 'unknown', cause);
  deaths.add(error);
  return error;
}
