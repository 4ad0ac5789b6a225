import { setImmediate } from 'node:timers/promises';
import { Inbox } from '../endpoint/inbox.js';
import { finishesBy, now, pause } from '../time/clock.js';
import { isBuiltIn } from '../wire/endpoint-id.js';
import { Outbox } from '../wire/outbox.js';
import type { EnvCore } from './core.js';
import { ENV_STOPPED } from './directory.js';
import type { Registration } from './registration.js';

/** Even past its deadline, a shutdown takes this many ms to write out what it has and to see its threads go. */
const LAST_CALL = 500;

/** Refuses what this thread's own code sends from outside any endpoint. */
function refuseOutsiders({ loops }: EnvCore): void {
  const { caller } = loops.main.station;
  if (caller.state === 'open') caller.state = { isInsider: Inbox.isInTurn };
  Outbox.flushAll();
}

/** Waits until no endpoint here has work left. Resolves to a count that grows with every call that passes the env. */
export async function quiet(core: EnvCore, deadline: number): Promise<number> {
  const { supervisor, directory, dispatcher } = core;
  const isBusy = ({ name, phase, legs = new Set() }: Registration): boolean =>
    !isBuiltIn(name) && (phase.name === 'starting' || [...legs].some(({ unpaid }) => unpaid > 0));
  await setImmediate();
  // Credit for a message comes back behind all that its handler sent, so work cannot hide between two endpoints.
  await waitWhile(() => directory.resolving.size > 0 || [...supervisor.registrations.values()].some(isBusy), deadline);
  return dispatcher.activity;
}

/** Takes an env from running to gone. */
export async function shutDown(core: EnvCore, deadline: number): Promise<void> {
  const { dispatcher, supervisor, transport, loops, server } = core;
  refuseOutsiders(core);
  if (core.beforeShutdown) await core.beforeShutdown(deadline);
  dispatcher.refusalForPeers = ENV_STOPPED;
  transport.beginClosing();
  server?.close();
  // Endpoints that keep each other busy must not use up the time for `onStop`.
  await quiet(core, (now() + deadline) / 2);
  supervisor.closing.abort();
  await stopEndpoints(core, deadline);

  await setImmediate();
  await waitWhile(
    () => transport.allPeers.some(({ backlog }) => backlog?.some(({ envelope }) => envelope.id === 0)),
    deadline,
  );
  const closed = Promise.all([transport.close(ENV_STOPPED), loops.close()]);
  await setImmediate();
  loops.main.station.close();
  await finishesBy(Math.max(deadline, now() + LAST_CALL), closed);
  transport.destroy();
  core.afterShutdown?.();
}

/**
 * An `onStop` is most likely to call endpoints that are older than its own, and any that have no `onStop`. So those
 * with one stop first, youngest first, each with a share of the time before the next need not wait for it.
 */
async function stopEndpoints({ supervisor }: EnvCore, deadline: number): Promise<void> {
  const all = (): Registration[] => [...supervisor.registrations.values()].filter(({ name }) => !isBuiltIn(name));
  const isRoot = ({ parent }: Registration): boolean => !parent || parent.phase.name === 'gone';
  const careful = all().filter(
    (registration) => isRoot(registration) && (registration.hasOnStop || registration.children),
  );
  for (let next; (next = careful.pop());) {
    const share = (deadline - now()) / (careful.length + 2);
    const stopped = supervisor.stop(next, deadline);
    if (share >= 1) await finishesBy(now() + share, stopped);
  }
  for (let roots; (roots = all().filter(isRoot)).length > 0;) {
    await Promise.all(roots.map((registration) => supervisor.stop(registration, deadline)));
  }
}

async function waitWhile(condition: () => boolean, deadline: number): Promise<void> {
  while (condition() && now() < deadline) await pause(2);
}
