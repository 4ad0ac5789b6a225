import { RpcEndpointRef } from '../caller/ref.js';
import type { EnvCore } from '../env/core.js';
import type { Verifier } from '../env/verifier.js';
import { type Site, verifierOf } from '../wire/endpoint-id.js';

/** How long a peer has to answer in a round, in ms. */
export const ROUND_TIMEOUT = 1000;

export function connectedSites({ transport }: EnvCore): Site[] {
  return transport.allPeers.flatMap(({ session }) => session?.writer.hello?.site ?? []);
}

/**
 * Resolves once nothing that peers had sent at the call can still arrive: an answer comes behind all of that, and the
 * connection of a peer that gives none is dropped.
 */
export async function drainPeers({ transport, caller }: EnvCore): Promise<void> {
  const draining = transport.allPeers.map(async ({ session }) => {
    if (!session) return;
    const id = verifierOf(session.writer.hello!.site);
    const verifier = new RpcEndpointRef<Verifier>(caller, id, { timeout: ROUND_TIMEOUT });
    await verifier.ask.lookUp('').catch(() => session.writer.destroy());
  });
  await Promise.all(draining);
}
