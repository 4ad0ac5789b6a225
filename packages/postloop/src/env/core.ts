import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Caller } from '../caller/caller.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Endpoint } from '../endpoint/endpoint.js';
import { overrides } from '../endpoint/host.js';
import { moduleUrl } from '../loader/locate.js';
import { Loops } from '../loops/loops.js';
import { type Security, securityFor } from '../net/security.js';
import { TransportServer } from '../net/sockets.js';
import { Transport } from '../net/transport.js';
import { RpcAddress } from '../rpc-address.js';
import { RpcError } from '../rpc-error.js';
import { STOP_TIMEOUT } from '../station/env-view.js';
import type { SpawnRequest } from '../station/spawn-request.js';
import type { Home } from '../station/station.js';
import { now } from '../time/clock.js';
import { type EndpointId, type Site, VERIFIER } from '../wire/endpoint-id.js';
import { Directory, ENV_STOPPED } from './directory.js';
import type { EnvSettings } from './options.js';
import { Reporter } from './reporter.js';
import { shutDown } from './shutdown.js';
import { type EnvStats, statsOf } from './stats.js';
import { Supervisor } from './supervisor.js';
import { Verifier } from './verifier.js';

/** Loading a module for the first time can take seconds, however short a time asks are given. */
export const LEAST_START_TIMEOUT = 10_000;

/** The parts of an env that live on its own thread, wired together. `RpcEnv` and the clusters are its faces. */
export class EnvCore {
  readonly reporter: Reporter;
  readonly dispatcher: Dispatcher;
  readonly loops: Loops;
  readonly supervisor: Supervisor;
  readonly transport: Transport;
  readonly directory: Directory;
  /** Set on a node that is going down while its cluster goes on. */
  isHandingOver = false;
  /** Work that comes before the env's own shutdown, such as a cluster's. It is given the deadline. */
  beforeShutdown: ((deadline: number) => Promise<void>) | undefined;
  /** The nodes of the cluster that this env belongs to, for whoever looks in from outside. */
  clusterNodes: () => readonly Site[] = () => [];
  afterShutdown: (() => void) | undefined;
  private readonly termination: Promise<void>;
  private terminate: ((shutdown: Promise<void>) => void) | undefined;
  private generated = 0;

  /** Nothing is accepted before the tick in which this resolves has ended, so its caller can set endpoints up first. */
  static async start(settings: EnvSettings): Promise<EnvCore> {
    let cached: Security | undefined;
    const security = (): Security => (cached ??= securityFor(settings));
    const listens = settings.port !== undefined || settings.path !== undefined;
    const server = listens ? new TransportServer(settings, security) : undefined;
    const envId = randomBytes(8).toString('hex');
    try {
      return new EnvCore(envId, settings, siteOf(envId, settings, await server?.listen()), server, security);
    } catch (error) {
      server?.close();
      throw error;
    }
  }

  private constructor(
    readonly envId: string,
    readonly settings: EnvSettings,
    readonly site: Site,
    readonly server: TransportServer | undefined,
    security: () => Security,
  ) {
    const { askTimeout, threads, heartbeatInterval } = settings;
    const reporter = (this.reporter = new Reporter(this));
    const home: Home = {
      spawn: (request, parent) => this.spawn(request, false, parent),
      declare: (kind) => this.directory.declare(kind),
      retire: (name, term) => this.retire(name, term),
      shutdown: (timeout) => void this.shutdown(timeout),
      deadLetter: (letter) => reporter.deadLetter(letter),
      endpointError: (report) => reporter.endpointError(report),
    };
    const dispatcher = (this.dispatcher = new Dispatcher(site, (lane) => this.directory.find(lane), home.deadLetter));
    const station = { site, askTimeout, threads, preload: settings.preload.map(moduleUrl) };
    this.loops = new Loops(station, dispatcher, home, (loop, cause) => this.supervisor.mourn(loop, cause));
    this.supervisor = new Supervisor(dispatcher, this.loops, Math.max(askTimeout, LEAST_START_TIMEOUT), reporter);
    this.transport = new Transport({ envId, site, heartbeatInterval }, settings, security, dispatcher, reporter);
    this.directory = new Directory(dispatcher, this.supervisor, this.transport, `${envId}-`);
    this.termination = new Promise((resolve) => (this.terminate = resolve));
    if (server) {
      server.onSocket = (open) => this.transport.accept(open);
      server.onRefusal = (error) => reporter.refused(error);
    }
    this.adopt(VERIFIER, new Verifier(this));
  }

  get caller(): Caller {
    return this.loops.main.station.caller;
  }

  /** A name that never recurs, in this env or any other. */
  generateName(): string {
    return `${this.envId}-${(++this.generated).toString(36)}`;
  }

  /** Takes the name before it returns. `durable` says that a launcher brings the endpoint back with this env. */
  async spawn(request: SpawnRequest, durable = false, parentName?: string): Promise<EndpointId> {
    const { name = this.generateName() } = request;
    const parent = parentName === undefined ? undefined : this.supervisor.registrations.get(parentName);
    if (parentName !== undefined && !parent) throw new RpcError('RPC_ENDPOINT_STOPPED', `'${parentName}' has stopped`);
    if (!parent) this.checkIsOpen();
    await this.supervisor.spawn(name, request, durable, parent);
    return { site: this.site, name, durable };
  }

  /** Registers an object on this thread. Nobody awaits its `onStart`, so a failure there is reported as an event. */
  adopt(name: string, endpoint: Endpoint, concurrency?: number): EndpointId {
    const id = { site: this.site, name, durable: false };
    this.checkIsOpen();
    this.supervisor.adopt(name, endpoint, concurrency).catch((error: unknown) => {
      this.reporter.endpointError({ id, method: 'onStart', error, isHandled: overrides(endpoint, 'onError') });
    });
    return id;
  }

  /** Turns away the calls of other envs, apart from those at the addresses `insiders`, which shut down with this one. */
  refusePeers(insiders: readonly string[]): void {
    this.dispatcher.refusalForPeers = ENV_STOPPED;
    this.dispatcher.insiders = insiders;
  }

  stats(): Promise<EnvStats> {
    return statsOf(this);
  }

  shutdown(timeout: number): Promise<void> {
    const { terminate } = this;
    this.terminate = undefined;
    terminate?.(shutDown(this, now() + timeout));
    return this.termination;
  }

  awaitTermination(): Promise<void> {
    return this.termination;
  }

  private retire(name: string, term: number): void {
    const registration = this.supervisor.registrations.get(name);
    if (!registration || term !== this.loops.main.station.lease.term) return;
    void this.supervisor.stop(registration, now() + STOP_TIMEOUT);
  }

  private checkIsOpen(): void {
    if (this.dispatcher.refusalForPeers && this.dispatcher.insiders.length === 0) {
      throw new RpcError('RPC_ENV_STOPPED', 'Nothing can start: the env has shut down');
    }
  }
}

/** A loopback address or a path means another env on every machine, so the key says which machine it is. */
function siteOf(envId: string, settings: EnvSettings, port: number | undefined): Site {
  const { path, host, advertiseHost, maxQueuedBytes, maxMessageSize, replaceable = false } = settings;
  const limits = { maxQueuedBytes, maxMessageSize, replaceable };
  if (path === undefined && port === undefined) return { key: envId, address: undefined, ...limits };
  const advertised = advertiseHost ?? (/^(0\.0\.0\.0|\[?::\]?)$/.test(host) ? hostname() : host);
  const address = String(path === undefined ? new RpcAddress(advertised, port!) : new RpcAddress(path));
  const isLocal = path !== undefined || /^(127\.|localhost:|\[::1\])/.test(address);
  return { key: isLocal ? `${address} on ${hostname()}` : address, address, ...limits };
}
