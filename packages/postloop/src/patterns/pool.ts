import type { CallOptions } from '../caller/call.js';
import type { Lane } from '../caller/lane.js';
import type { BroadcastOf } from '../caller/ref-types.js';
import { NO_OPTIONS, RpcEndpointRef, surface } from '../caller/ref.js';
import { PORTABLE } from '../codec/encoder.js';
import { integer, invalid, type Rules } from '../options.js';
import { hashOf } from './hash.js';

/**
 * Which member gets a call: the one with the fewest calls from this thread, each in turn, or always the same one for
 * the same key. The key is the argument at index `key`, or that argument's `field`.
 */
export type PoolRoute = 'least-busy' | 'round-robin' | { readonly key: number; readonly field?: string };

export interface PoolOptions {
  /** By default an env's `threads`, or the number of a cluster's nodes. */
  readonly size?: number;
  /** `'least-busy'` by default. */
  readonly route?: PoolRoute;
}

function isRoute(route: unknown): boolean {
  if (typeof route !== 'object' || route === null) return route === 'least-busy' || route === 'round-robin';
  const { key, field = '', ...others } = route as Exclude<PoolRoute, string>;
  return integer(0)[0](key) && typeof field === 'string' && Object.keys(others).length === 0;
}

/** Whether what came in a message makes a pool. */
export function isPool(members: unknown, route: unknown): boolean {
  const isRef = (member: unknown): boolean => member instanceof RpcEndpointRef;
  return Array.isArray(members) && members.length > 0 && members.every(isRef) && isRoute(route);
}

export const POOL_RULES: Rules<PoolOptions> = {
  size: integer(1, 65536),
  route: [isRoute, "'least-busy', 'round-robin' or { key: argumentIndex, field? }"],
};

/** A ref that spreads its calls over several endpoints. Order is kept for each member, not among them. */
export class PoolRef<T = unknown> extends RpcEndpointRef<T> {
  /** @internal */
  constructor(
    /** A ref to each member. It stays good when the member is replaced. */
    readonly members: readonly RpcEndpointRef<T>[],
    private readonly route: PoolRoute,
    options = NO_OPTIONS,
    /** Shared with the copies that `with` makes. A pool that has travelled does not always start at its first member. */
    private readonly turn = { next: Math.floor(Math.random() * members.length) },
  ) {
    const { caller, id } = members[0]!;
    super(caller, { ...id, name: `pool of ${id.name}` }, options);
  }

  /** Asks every member, and resolves to their replies in the order of `members`. */
  get broadcast(): BroadcastOf<T> {
    return surface((method, args) => Promise.all(this.members.map((ref) => ref.askBy(method, args, this.options))));
  }

  /** Resolves once every member has room. */
  override async ready(): Promise<void> {
    await Promise.all(this.members.map((member) => member.lane.ready(this.options)));
  }

  /** Resolves when every member is gone for good. */
  override async terminated(): Promise<void> {
    await Promise.all(this.members.map((member) => member.with(this.options).terminated()));
  }

  /** @internal */
  override [PORTABLE](): unknown {
    return ['pool', this.members, this.route];
  }

  /** @internal */
  override get targets(): readonly RpcEndpointRef<T>[] {
    return this.members;
  }

  /** @internal */
  protected override laneFor(args: unknown[]): Lane {
    const { members, route, turn } = this;
    if (typeof route === 'object') return members[hashOf(keyIn(args, route)) % members.length]!.lane;
    const first = (turn.next = (turn.next + 1) % members.length);
    let best = members[first]!.lane;
    for (let i = 1; route === 'least-busy' && i < members.length; i++) {
      const { lane } = members[(first + i) % members.length]!;
      if ((lane.calls.size - best.calls.size || lane.queuedBytes - best.queuedBytes) < 0) best = lane;
    }
    return best;
  }

  /** @internal */
  protected override copy(options: CallOptions): PoolRef<T> {
    return new PoolRef(this.members, this.route, options, this.turn);
  }
}

function keyIn(args: unknown[], { key, field }: Exclude<PoolRoute, string>): string {
  const value = field === undefined ? args[key] : (args[key] as Record<string, unknown> | undefined)?.[field];
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint') return String(value);
  const path = field === undefined ? `args[${key}]` : `args[${key}].${field}`;
  throw invalid(
    `This pool's route takes its key from ${path}, which must be a string or a number, not ${typeof value}`,
  );
}
