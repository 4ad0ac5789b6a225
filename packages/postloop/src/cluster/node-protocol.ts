import type { EnvSettings } from '../env/options.js';
import type { SpawnRequest } from '../station/spawn-request.js';
import type { Site } from '../wire/endpoint-id.js';
import type { Registry, Seat } from './local-membership.js';

/**
 * What a launcher and its nodes say to each other over their IPC channel. Only this channel, which nobody else can
 * reach, can make a node load a file.
 */
export interface NodeApi {
  /** Starts the env. The endpoints of `restore` take their names before the node accepts any connection. */
  boot(settings: EnvSettings, restore: SpawnRequest[]): Promise<Site>;
  spawn(request: SpawnRequest): Promise<void>;
  /** Waits for up to `timeout` ms until the node has no work, and returns its count of calls so far. */
  quiet(timeout: number): Promise<number>;
  shutdown(timeout: number): void;
}

/** The events of a node's env that its launcher hears of. */
export const RELAYED = ['deadLetter', 'endpointError', 'restarted', 'terminated'] as const;

/** What a node needs of its launcher for keyed actors and topics. */
export interface NodeRegistry extends Registry {
  /** Asked once by each process. */
  seat(): Seat;
}

export interface LauncherApi extends NodeRegistry {
  relay(name: (typeof RELAYED)[number], event: object, isHandingOver: boolean): void;
  /** An endpoint that the launcher asked for has started. This comes before any news of its end. */
  started(request: SpawnRequest): void;
}

/** The file descriptor of a pipe that the launcher holds open, and so closes by dying. */
export const LIFELINE = 4;
/** How long a node that has lost its launcher has to shut down, in ms, before it is killed. */
export const ORPHAN_TIMEOUT = 1000;
