import type { EnvCore } from '../env/core.js';
import { partyOf, windUp } from '../env/shutdown.js';
import { now } from '../time/clock.js';
import type { LocalNode } from './local-node.js';

/** The launcher's own endpoints stop last, and need the rest of the time. */
const NODES_SHARE = 0.9;

/** Winds up the launcher and its nodes as one, so that their endpoints reach each other to the last. */
export async function stopNodes(launcher: EnvCore, nodes: readonly LocalNode[], deadline: number): Promise<void> {
  const stopBy = now() + (deadline - now()) * NODES_SHARE;
  const up = nodes.filter(({ site }) => site);
  const insiders = [launcher, ...up].map(({ site }) => site.address!);
  launcher.refusePeers(insiders);
  await windUp([partyOf(launcher), ...up.map((node) => node.joinShutdown(insiders))], stopBy);
  await Promise.all(nodes.map((node) => node.shutdown(stopBy)));
}
