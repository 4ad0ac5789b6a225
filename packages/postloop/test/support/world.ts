import { setImmediate, setTimeout } from 'node:timers/promises';
import { LocalCluster, RpcEnv } from 'postloop';

export const SECRET = 'a secret that only tests use';

/** Every way in which a message can travel from the test's thread to an endpoint. */
export const ROUTES = ['main', 'shared', 'dedicated', 'node', 'node-main', 'tcp'] as const;
export type RouteName = (typeof ROUTES)[number];

export interface Route {
  /** The caller's env. */
  env: RpcEnv;
  /** The env that reports the endpoints' events. */
  host: RpcEnv;
  cluster?: LocalCluster;
  spawn: RpcEnv['spawn'];
}

/** Resources that keep a process alive, apart from those that the test runner holds. */
function resources() {
  return process
    .getActiveResourcesInfo()
    .filter((kind) => !/^(Immediate|CloseReq|FSReq|TTYWrap|SimpleWriteWrap)/.test(kind));
}

/** The envs and clusters of one test. */
export class World {
  private envs: RpcEnv[] = [];
  private before: string[] = [];

  async env(options = {}) {
    const env = await RpcEnv.create('tls' in options ? options : { secret: SECRET, ...options });
    this.envs.push(env);
    return env;
  }

  async cluster(options = {}) {
    const cluster = await LocalCluster.start({ nodes: 1, secret: SECRET, ...options });
    this.envs.push(cluster.env);
    return cluster;
  }

  /** `options` go to every env on the route. */
  async route(name: RouteName, options = {}): Promise<Route> {
    if (name === 'node' || name === 'node-main') {
      const cluster = await this.cluster(options);
      const loop = name === 'node' ? 'shared' : 'main';
      const spawn = (Class, given) => cluster.nodes[0].spawn(Class, { loop, ...given });
      return { env: cluster.env, host: cluster.env, cluster, spawn };
    }
    const env = await this.env(options);
    if (name !== 'tcp') return { env, host: env, spawn: (Class, given) => env.spawn(Class, { loop: name, ...given }) };
    const host = await this.env({ port: 0, ...options });
    return { env, host, spawn: async (Class, given) => env.setupEndpointRef((await host.spawn(Class, given)).uri) };
  }

  begin() {
    this.before = resources();
  }

  /** The calls that this thread still waits for, apart from postloop's own. */
  pendingAsks() {
    return this.envs
      .flatMap((env) => [...env.core.caller.pendingCalls()])
      .filter(({ lane }) => !lane.to.name.startsWith('$postloop.'))
      .map(({ lane, method }) => lane.describe(method));
  }

  /** Shuts everything down, and throws if a call was still pending or a handle is left open. */
  async end() {
    const asks = this.pendingAsks();
    const envs = this.envs.splice(0).reverse();
    await Promise.all(envs.map((env) => env.shutdown({ timeout: 5000 })));
    if (asks.length > 0) throw new Error(`Left pending: ${asks}`);
    let left: string[] = [];
    // A handle that was told to close takes a turn or two of the event loop to go.
    // Jest's reporter, which may share this process, has timers of 100 ms.
    for (const ms of [0, 0, 0, 1, 10, 30, 70, 100, 100, 100]) {
      if (ms > 0) await setTimeout(ms);
      await setImmediate();
      left = resources();
      for (const kind of this.before) if (left.includes(kind)) left.splice(left.indexOf(kind), 1);
      if (left.length === 0) return;
    }
    throw new Error(`Left open: ${left}`);
  }
}

/** Call once at the top of a test file. Each test then starts with nothing, and must leave nothing behind. */
export function useWorld() {
  const world = new World();
  beforeEach(() => world.begin());
  afterEach(() => world.end());
  return world;
}

/** Resolves to the next `name` event that passes `test`. */
export function nextEvent(emitter, name, test = (_event) => true) {
  return new Promise((resolve) => {
    emitter.on(name, function listener(event) {
      if (!test(event)) return;
      emitter.off(name, listener);
      resolve(event);
    });
  });
}
