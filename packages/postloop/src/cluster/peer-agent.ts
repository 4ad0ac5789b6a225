import { RpcEndpointRef } from '../caller/ref.js';
import { Actor } from '../endpoint/actor.js';
import type { EnvCore } from '../env/core.js';
import { checkOptions, invalid } from '../options.js';
import type { ClassExport, Recipe } from '../patterns/kind.js';
import { type AnySpawnOptions, SPAWN_RULES } from '../station/spawn-request.js';
import { BUILT_IN, type EndpointId, type Site } from '../wire/endpoint-id.js';
import type { PeerKeeper } from './peer-keeper.js';
import { ROUND_TIMEOUT } from './round.js';

export const AGENT = `${BUILT_IN}agent`;

export function agentAt({ caller }: EnvCore, site: Site, timeout: number): RpcEndpointRef<PeerAgent> {
  return new RpcEndpointRef(caller, { site, name: AGENT, durable: false }, { timeout });
}

/** Resolves when the other members among `sites` have brought their views up to date, or have had their time. */
export async function refreshPeers(core: EnvCore, sites: readonly Site[]): Promise<void> {
  const others = new Map(sites.map((site) => [site.key, site]));
  others.delete(core.site.key);
  await Promise.allSettled([...others.values()].map((site) => agentAt(core, site, ROUND_TIMEOUT).ask.refresh()));
}

/** What a member does when a peer asks. */
export class PeerAgent extends Actor {
  readonly #core: EnvCore;
  readonly #keeper: PeerKeeper;

  constructor(core: EnvCore, keeper: PeerKeeper) {
    super();
    this.#core = core;
    this.#keeper = keeper;
  }

  spawn(exportName: string, { args, ...options }: Recipe): Promise<EndpointId> {
    const location = this.#locate(exportName);
    return this.context.defer(
      this.#core.spawn({ ...checkOptions<AnySpawnOptions>('spawn', options, SPAWN_RULES), args, location }),
    );
  }

  begin(exportName: string, name: string): Promise<void> {
    this.#locate(exportName);
    return this.context.defer(this.#keeper.begin(name));
  }

  refresh(): Promise<void> {
    return this.context.defer(this.#keeper.membership.refresh());
  }

  #locate(exportName: string): ClassExport {
    if (!this.#keeper.site) throw invalid('This process has joined as a caller only, and hosts nothing');
    return this.#keeper.listing.locationOf({ export: exportName });
  }
}
