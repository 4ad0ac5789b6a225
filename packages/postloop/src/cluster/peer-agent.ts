import { RpcEndpointRef } from '../caller/ref.js';
import { Actor } from '../endpoint/actor.js';
import type { EnvCore } from '../env/core.js';
import { checkOptions } from '../options.js';
import type { Recipe } from '../patterns/kind.js';
import { type AnySpawnOptions, SPAWN_RULES } from '../station/spawn-request.js';
import { BUILT_IN, type EndpointId, type Site } from '../wire/endpoint-id.js';
import type { PeerKeeper } from './peer-keeper.js';

export const AGENT = `${BUILT_IN}agent`;

export function agentAt({ caller }: EnvCore, site: Site, timeout: number): RpcEndpointRef<PeerAgent> {
  return new RpcEndpointRef(caller, { site, name: AGENT, durable: false }, { timeout });
}

/** What a node does when a peer asks. */
export class PeerAgent extends Actor {
  readonly #core: EnvCore;
  readonly #keeper: PeerKeeper;

  constructor(core: EnvCore, keeper: PeerKeeper) {
    super();
    this.#core = core;
    this.#keeper = keeper;
  }

  spawn(exportName: string, { args, ...options }: Recipe): Promise<EndpointId> {
    const location = { module: this.#keeper.listing.moduleOf({ export: exportName }), export: exportName };
    return this.context.defer(
      this.#core.spawn({ ...checkOptions<AnySpawnOptions>('spawn', options, SPAWN_RULES), args, location }),
    );
  }

  begin(exportName: string, name: string): Promise<void> {
    this.#keeper.listing.moduleOf({ export: exportName });
    return this.context.defer(this.#keeper.begin(name));
  }

  refresh(): Promise<void> {
    return this.context.defer(this.#keeper.membership.refresh());
  }
}
