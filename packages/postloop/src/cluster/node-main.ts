// The program that each node of a local cluster runs. Its one argument is the directory of the cluster's sockets.
import { join } from 'node:path';
import { inspect } from 'node:util';
import { Worker } from 'node:worker_threads';
import { EnvCore } from '../env/core.js';
import type { EnvSettings } from '../env/options.js';
import { type Farewell, partyOf } from '../env/shutdown.js';
import { markHosted } from '../loader/nesting.js';
import { Control } from '../station/control.js';
import { STOP_TIMEOUT } from '../station/env-view.js';
import type { SpawnRequest } from '../station/spawn-request.js';
import { closeTracer } from '../tracing.js';
import type { Site } from '../wire/endpoint-id.js';
import { LocalMembership } from './local-membership.js';
import {
  type LauncherApi,
  type Legacy,
  type NodeApi,
  ORPHAN_TIMEOUT,
  RELAYED,
  removeSockets,
} from './node-protocol.js';

const [directory] = process.argv.splice(2);

class Node implements NodeApi {
  readonly launcher: Control<LauncherApi> = new Control(
    this,
    (message) => process.send!(message, () => {}),
    (description) => this.core?.caller.revive(description),
  );
  private readonly watchdog = new Worker(join(__dirname, 'watchdog.js'), { execArgv: [], workerData: directory });
  private core: EnvCore | undefined;
  private isGoingDown = false;

  async boot(settings: EnvSettings, legacy?: Legacy): Promise<Site> {
    const seat = await this.launcher.remote.seat();
    const core = (this.core = await EnvCore.start(settings));
    new LocalMembership(core, seat, this.launcher.remote);
    const { supervisor, reporter } = core;
    for (const name of RELAYED) reporter.events.on(name, (event) => this.relay(name, event));
    supervisor.onDismissal = (name) => void this.launcher.remote.dismissed(name).catch(() => {});
    for (const [name, epitaph] of legacy?.epitaphs ?? []) supervisor.registrations.remember(name, epitaph);
    for (const request of legacy?.restore ?? []) void supervisor.restore(request, true, legacy!.death);
    void core
      .awaitTermination()
      .then(closeTracer)
      .then(() => this.exit());
    return core.site;
  }

  async spawn(request: SpawnRequest): Promise<boolean> {
    if (this.isGoingDown) return false;
    await this.core!.spawn(request, !!request.restart);
    const registration = this.core!.supervisor.registrations.get(request.name!);
    // Its `onStart` may have had it stopped already.
    if (registration)
      await this.launcher.remote.started(registration.durable ? request : { ...request, restart: false });
    return true;
  }

  refusePeers(insiders: string[]): void {
    this.core!.refusePeers(insiders);
  }

  quiet(deadline: number): Promise<number> {
    return partyOf(this.core!).quiet(deadline);
  }

  farewells(deadline: number): Promise<Farewell[]> {
    return partyOf(this.core!).farewells(deadline);
  }

  stop(name: string, deadline: number): Promise<void> {
    return partyOf(this.core!).stop(name, deadline);
  }

  shutdown(timeout: number): void {
    this.isGoingDown = true;
    this.watchdog.postMessage(timeout);
    if (this.core) void this.core.shutdown(timeout);
    else this.exit();
  }

  /** Goes down in good order, for a successor to take over. */
  handOver(): void {
    if (this.core && !this.isGoingDown) this.core.isHandingOver = true;
    this.shutdown(STOP_TIMEOUT);
  }

  unhandled(error: unknown): void {
    this.core?.reporter.endpointError({ error, isHandled: false });
  }

  private relay(
    name: (typeof RELAYED)[number],
    event: { name?: string; error: unknown; senderAddress?: unknown },
  ): void {
    // A peer's dead letter is reported by that peer.
    if (event.senderAddress) return;
    const { relay } = this.launcher.remote;
    const news = { isHandingOver: this.core!.isHandingOver, isHandled: this.core!.reporter.handled.has(event) };
    relay(name, event, news)
      .catch(() => relay(name, { ...event, error: inspect(event.error) }, news))
      .catch(() => {});
  }

  private exit(): void {
    // Pipes take writes in order, so these return once all output and all events have left.
    const flushed = [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done)));
    const sent = new Promise((done) => setImmediate(() => process.send!('bye', done)));
    void Promise.all([...flushed, sent]).then(() => process.exit(0));
  }
}

markHosted();
const node = new Node();
process.on('message', (message) => node.launcher.receive(message));
process.on('unhandledRejection', (error) => node.unhandled(error));
process.on('SIGTERM', () => node.handOver());
// Ctrl-C reaches the whole process group. Whether the cluster ends is the launcher's to decide.
process.on('SIGINT', () => {});
process.on('disconnect', () => node.shutdown(ORPHAN_TIMEOUT));
process.on('exit', () => process.connected || removeSockets(directory));
