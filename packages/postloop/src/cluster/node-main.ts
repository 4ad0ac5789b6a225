// The program that each node of a local cluster runs.
import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { Worker } from 'node:worker_threads';
import { EnvCore } from '../env/core.js';
import type { EnvSettings } from '../env/options.js';
import { quiet } from '../env/shutdown.js';
import { markHosted } from '../loader/nesting.js';
import { Control } from '../station/control.js';
import { STOP_TIMEOUT } from '../station/env-view.js';
import type { SpawnRequest } from '../station/spawn-request.js';
import { now } from '../time/clock.js';
import { closeTracer } from '../tracing.js';
import type { Site } from '../wire/endpoint-id.js';
import { LocalMembership } from './local-membership.js';
import { type LauncherApi, type NodeApi, ORPHAN_TIMEOUT, RELAYED } from './node-protocol.js';

class Node implements NodeApi {
  readonly launcher: Control<LauncherApi> = new Control(
    this,
    (message) => process.send!(message, () => {}),
    (description) => this.core?.caller.revive(description),
  );
  private readonly watchdog = new Worker(join(__dirname, 'watchdog.js'), { execArgv: [] });
  private core: EnvCore | undefined;

  async boot(settings: EnvSettings, restore: SpawnRequest[]): Promise<Site> {
    const seat = await this.launcher.remote.seat();
    const core = (this.core = await EnvCore.start(settings));
    new LocalMembership(core, seat, this.launcher.remote);
    for (const name of RELAYED) core.reporter.events.on(name, (event) => this.relay(name, event));
    // A failure is relayed as the endpoint's termination.
    for (const request of restore) this.spawn(request).catch(() => {});
    void core
      .awaitTermination()
      .then(closeTracer)
      .then(() => this.exit());
    return core.site;
  }

  async spawn(request: SpawnRequest): Promise<void> {
    await this.core!.spawn(request, !!request.restart);
    await this.launcher.remote.started(request);
  }

  quiet(timeout: number): Promise<number> {
    return quiet(this.core!, now() + timeout);
  }

  shutdown(timeout: number): void {
    this.watchdog.postMessage(timeout);
    if (this.core) void this.core.shutdown(timeout);
    else this.exit();
  }

  /** Goes down in good order, for a successor to take over. */
  handOver(): void {
    if (this.core) this.core.isHandingOver = true;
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
    const { isHandingOver } = this.core!;
    relay(name, event, isHandingOver)
      .catch(() => relay(name, { ...event, error: inspect(event.error) }, isHandingOver))
      .catch(() => {});
  }

  private exit(): void {
    const path = this.core?.settings.path;
    if (path !== undefined && !process.connected) rmSync(dirname(path), { recursive: true, force: true });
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
