import { rmSync } from 'node:fs';
import type { Caller } from '../caller/caller.js';
import type { EnvCore } from '../env/core.js';
import { type Events, type RpcEnvEvents, warningFor } from '../env/events.js';
import type { EnvSettings } from '../env/options.js';
import { RestartBudget } from '../env/supervision.js';
import type { RpcAddress } from '../rpc-address.js';
import { RpcError } from '../rpc-error.js';
import { type SpawnRequest, withoutClass } from '../station/spawn-request.js';
import { Spawner } from '../station/spawner.js';
import { finishesBy, now, pause } from '../time/clock.js';
import { addressOf, type EndpointId, type Site, uriOf } from '../wire/endpoint-id.js';
import type { ClusterEvents } from './cluster.js';
import { NodeProcess } from './node-process.js';
import type { LauncherApi, NodeRegistry, RELAYED } from './node-protocol.js';

const BOOT_TIMEOUT = 30_000;
/** How long after its deadline a node that is shutting down is killed, in ms. */
const KILL_GRACE = 1000;

interface Supervised {
  readonly request: SpawnRequest;
  readonly budget: RestartBudget;
  /** What ended its last life, until it has been restored. */
  death?: RpcError;
}

/** A node of a local cluster: an address, and one child process after another to serve it. */
export class LocalNode extends Spawner {
  readonly #launcher: EnvCore;
  readonly #events: Events<ClusterEvents>;
  readonly #registry: NodeRegistry;
  readonly #closing = new AbortController();
  readonly #budget = new RestartBudget({ maxRestarts: Infinity });
  /** The endpoints spawned from here that are alive, each with what it takes to bring it back, if it restarts. */
  readonly #endpoints = new Map<string, Supervised | undefined>();
  #starting = 0;
  #settings: EnvSettings;
  #site!: Site;
  #process!: NodeProcess;
  /** Resolves once there is a process that has booted. */
  #up!: Promise<void>;

  /** @internal */
  constructor(launcher: EnvCore, settings: EnvSettings, events: Events<ClusterEvents>, registry: NodeRegistry) {
    super();
    this.#launcher = launcher;
    this.#settings = settings;
    this.#events = events;
    this.#registry = registry;
  }

  /** Of the current process. A replacement has a new one. */
  get pid(): number {
    return this.#process.pid;
  }

  /** A replacement keeps it. */
  get address(): RpcAddress {
    return addressOf(this.#site)!;
  }

  /** @internal */
  get site(): Site {
    return this.#site;
  }

  /** @internal */
  get load(): number {
    return this.#endpoints.size + this.#starting;
  }

  /** @internal */
  start(): Promise<void> {
    return (this.#up = this.#boot());
  }

  /** @internal A node that is down has no work. */
  async quiet(deadline: number): Promise<number> {
    const count = this.#process.api.quiet(deadline - now()).catch(() => 0);
    return (await finishesBy(deadline, count)) ? count : 0;
  }

  /** @internal */
  async shutdown(deadline: number): Promise<void> {
    this.#closing.abort();
    const process = this.#process;
    process.api.shutdown(Math.max(deadline - now(), 0)).catch(() => {});
    if (!(await finishesBy(deadline + KILL_GRACE, process.ended))) process.kill();
    const error = await process.ended;
    if (this.#endpoints.size === 0 || error.message.endsWith('code 0')) return;
    const stuck = new RpcError(
      'RPC_TIMEOUT',
      `${this.#settings.name} did not shut down in time: ${error.message}`,
      'unknown',
    );
    this.#launcher.reporter.events.emit('endpointError', { error: stuck }, () => stuck.message);
  }

  /** @internal */
  protected get caller(): Caller {
    return this.#launcher.caller;
  }

  /** @internal */
  async place(given: SpawnRequest): Promise<EndpointId> {
    const name = given.name ?? this.#launcher.generateName();
    const request = { ...withoutClass(given), name };
    const id = { site: this.#site, name, durable: !!request.restart };
    this.caller.admit(id);
    this.#starting++;
    try {
      await this.#up;
      // A node's main thread may be stuck, in which case its own deadline never comes.
      const { startTimeout = Math.max(this.#settings.askTimeout, BOOT_TIMEOUT) } = request;
      if (await finishesBy(now() + startTimeout + KILL_GRACE, this.#process.api.spawn(request))) return id;
      throw new RpcError('RPC_TIMEOUT', `'${name}' did not start within startTimeout (${startTimeout} ms)`, 'unknown');
    } finally {
      this.#starting--;
    }
  }

  async #boot(): Promise<void> {
    const launcher: LauncherApi = {
      ...this.#registry,
      relay: (...args) => this.#relay(...args),
      started: (request) => this.#started(request),
    };
    const process = (this.#process = new NodeProcess(launcher, this.caller.revive));
    const restore = [...this.#endpoints.values()].map((supervised) => supervised!.request);
    try {
      const booted = process.api.boot(this.#settings, restore);
      if (!(await finishesBy(now() + BOOT_TIMEOUT, booted))) throw new RpcError('RPC_TIMEOUT', 'A node did not start');
      this.#site = await booted;
    } catch (error) {
      process.kill();
      await process.ended;
      throw error;
    }
    if (this.#settings.path === undefined) this.#settings = { ...this.#settings, port: this.address.port };
    this.#events.emit('nodeUp', { address: this.address, pid: this.pid });
    void process.ended.then((error) => {
      if (this.#closing.signal.aborted) return;
      this.#up = this.#replace(error);
      this.#up.catch(() => {});
    });
  }

  async #replace(death: RpcError): Promise<void> {
    const { signal } = this.#closing;
    const { name, path } = this.#settings;
    this.#events.emit('nodeDown', { address: this.address, pid: this.pid, error: death });
    for (let error: unknown = death; ;) {
      // The node comes back with its endpoints, so it waits for the one with the longest backoff.
      await pause(Math.max(this.#budget.spend(death) as number, this.#chargeEndpoints(death)), signal);
      if (signal.aborted) throw new RpcError('RPC_ENV_STOPPED', 'The cluster has shut down', 'not-run', error);
      try {
        if (path !== undefined) rmSync(path, { force: true });
        return await this.#boot();
      } catch (failure) {
        const event = { error: (error = failure) };
        if (!signal.aborted) this.#launcher.reporter.events.emit('endpointError', event, () => `${name}: ${failure}`);
      }
    }
  }

  /** Counts a death against each endpoint, lets go of those that will not come back, and returns the longest wait. */
  #chargeEndpoints(death: RpcError): number {
    let longest = 0;
    for (const [name, supervised] of this.#endpoints) {
      const delay = supervised?.budget.spend(death);
      if (supervised && typeof delay === 'number') {
        supervised.death = death;
        longest = Math.max(longest, delay);
      } else this.#relay('terminated', { ...this.#about(name), error: delay ?? death }, false);
    }
    return longest;
  }

  #started(request: SpawnRequest): void {
    const name = request.name!;
    const error = this.#endpoints.get(name)?.death;
    if (error) this.#relay('restarted', { ...this.#about(name), error }, false);
    else
      this.#endpoints.set(name, request.restart ? { request, budget: new RestartBudget(request.restart) } : undefined);
  }

  /** A node's events become the launcher's. */
  #relay(kind: (typeof RELAYED)[number], event: object, isHandingOver: boolean): void {
    const { name } = event as RpcEnvEvents['terminated'];
    if (kind === 'terminated') {
      if (isHandingOver && this.#endpoints.get(name)) return;
      this.#endpoints.delete(name);
    }
    this.#launcher.reporter.events.emit(kind, event as never, warningFor(kind, event as never));
  }

  #about(name: string): { name: string; uri: string } {
    return { name, uri: uriOf({ site: this.#site, name }) };
  }
}
