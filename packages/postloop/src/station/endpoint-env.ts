import type { Caller } from '../caller/caller.js';
import type { RpcEndpointRef } from '../caller/ref.js';
import type { Inbox } from '../endpoint/inbox.js';
import type { EndpointId } from '../wire/endpoint-id.js';
import { Flag } from '../wire/envelope.js';
import { EnvView, type StopOptions, stopTimeout } from './env-view.js';
import type { SpawnRequest } from './spawn-request.js';
import type { Station } from './station.js';

/** `this.env`: an endpoint's view of its env, on whichever thread it runs. What it spawns are its children. */
export class EndpointEnv extends EnvView {
  /** @internal */
  constructor(
    private readonly station: Station,
    private readonly inbox: Inbox,
  ) {
    super();
  }

  /** Resolves once the request is accepted, so that a handler can await the stop of its own endpoint. */
  stop<T>(ref: RpcEndpointRef<T>, options?: StopOptions): Promise<void> {
    return this.requestStop(ref, options, Flag.Detached);
  }

  /** Resolves once the request is accepted. */
  async shutdown(options?: StopOptions): Promise<void> {
    await this.station.home.shutdown(stopTimeout('shutdown', options));
  }

  /** @internal */
  protected get caller(): Caller {
    return this.station.caller;
  }

  /** @internal */
  protected get parallelism(): number {
    return this.station.settings.threads;
  }

  /** @internal */
  protected place(request: SpawnRequest): Promise<EndpointId> {
    return this.station.home.spawn(request, this.inbox.id.name);
  }
}
