import type { Kind } from '../patterns/kind.js';
import type { Site } from '../wire/endpoint-id.js';

/** A view of who is in a cluster and who owns what. The view may lag; only a lease gives the right to serve. */
export interface Membership {
  /** The same in all of one cluster's processes. */
  readonly id: string;
  /** How many shards the keys are spread over. They are named '0', '1' and so on. */
  readonly shards: number;
  /** The nodes that take endpoints. */
  readonly nodes: readonly Site[];
  ownerOf(shard: string): Site | undefined;
  kindOf(name: string): Kind | undefined;
  /** Resolves once the view holds all that was true at the call. */
  refresh(): Promise<void>;
  /** Makes a kind known to every view that is refreshed afterwards. Rejects if its name means something else. */
  declare(kind: Kind): Promise<void>;
}

/** What a membership tells its own process. */
export interface Ownership {
  /** Lets this node serve for `ms` after `since`, a reading of `now()`. Returns false if the lease had run out. */
  renew(since: number, ms: number): boolean;
  now(): number;
  /** This node owns a shard from now on. `fence` is greater than any that the shard has had. */
  take(shard: string, fence: number): void;
  /** Stops a shard's actors in good order, after which another node may own it. */
  release(shard: string): Promise<void>;
  /** The lease is lost: all shards go at once, and their actors take no further turn. */
  lapse(): void;
  /** Resolves when a new lease may be sought: what peers sent under the lost one has been refused. */
  recover(): Promise<void>;
  /** The view has changed. `lost` are the nodes whose leases have ended. */
  changed(lost: readonly Site[]): void;
}
