// postloop on each of its routes, with default options.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { LocalCluster, RpcEnv } from 'postloop';
import type { Rig, Rigs } from '../harness/subject.js';
import { Echo, probesOf } from './actors.js';
import type { Served } from './env-server.js';

/** Starts `env-server`, which ends with this process. */
export async function serve(...args: string[]): Promise<Served> {
  const server = fork(new URL('env-server.js', import.meta.url), args);
  server.on('exit', (code) => {
    throw new Error(`The server ended with exit code ${code}`);
  });
  const [served] = await once(server, 'message');
  return served as Served;
}

async function inNode(loop: 'shared' | 'main'): Promise<Rig> {
  const cluster = await LocalCluster.start({ nodes: 1 });
  return { probes: probesOf(await cluster.spawn(Echo, { loop })), close: () => cluster.shutdown() };
}

export default {
  async thread() {
    const env = await RpcEnv.create();
    return { probes: probesOf(await env.spawn(Echo)), close: () => env.shutdown() };
  },

  node: () => inNode('shared'),

  'node-main': () => inNode('main'),

  async tls() {
    const { echo } = await serve();
    const env = await RpcEnv.create();
    return { probes: probesOf(await env.setupEndpointRef<Echo>(echo)), close: () => env.shutdown() };
  },
} satisfies Rigs;
