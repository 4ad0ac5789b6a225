import { Actor, type LocalCluster, type PoolRef, type RpcEndpointRef, type RpcEnv, transfer } from 'postloop';
import { Store } from './actors.js';
import { typeOf } from './same.js';

class Plain extends Actor {
  static readonly module = __filename;
}

class Homeless extends Actor {}

export async function spawn(env: RpcEnv, cluster: LocalCluster) {
  typeOf(await env.spawn(Store, { args: ['a'] })).is<RpcEndpointRef<Store>>();
  typeOf(await cluster.spawn(Store, { args: ['a', 5], restart: true })).is<RpcEndpointRef<Store>>();
  typeOf(await env.spawn<Store>({ module: __filename, export: 'Store' })).is<RpcEndpointRef<Store>>();
  typeOf(await env.spawn(Plain)).is<RpcEndpointRef<Plain>>();
  typeOf(env.setupEndpoint('mock', new Homeless())).is<RpcEndpointRef<Homeless>>();
  // @ts-expect-error The constructor needs an argument,
  await env.spawn(Store);
  // @ts-expect-error of the right type,
  await env.spawn(Store, { args: [1] });
  // @ts-expect-error and no more than it takes.
  await cluster.nodes[0]!.spawn(Plain, { args: [1] });
  // @ts-expect-error No module.
  await env.spawn(Homeless);
  // @ts-expect-error No such loop.
  await env.spawn(Plain, { loop: 'worker' });
  // @ts-expect-error Not an endpoint.
  env.setupEndpoint('plain', {});
}

export async function pools(env: RpcEnv) {
  const pool = await env.spawnPool(Store, { args: ['a'], size: 2, route: { key: 0 } });
  typeOf(pool).is<PoolRef<Store>>();
  typeOf(pool.ask.add(1)).is<Promise<number>>();
  typeOf(pool.with({ timeout: 5 }).broadcast.load('k')).is<Promise<{ key: string }[]>>();
  pool satisfies RpcEndpointRef<Pick<Store, 'add'>>;
  // @ts-expect-error Wrong argument.
  void pool.broadcast.add('1');
  // @ts-expect-error Wrong constructor argument.
  await env.spawnPool(Store, { args: [1] });
  // @ts-expect-error A route is plain data.
  await env.spawnPool(Plain, { route: () => 0 });
}

export function values(env: RpcEnv, bytes: Uint8Array<ArrayBuffer>) {
  typeOf(transfer({ bytes }, [bytes.buffer])).is<{ bytes: Uint8Array<ArrayBuffer> }>();
  env.on('deadLetter', ({ method }) => typeOf(method).is<string>());
  // @ts-expect-error No such event.
  env.on('deadletter', () => {});
}
