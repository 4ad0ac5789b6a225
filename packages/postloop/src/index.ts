// First, so that it can explain a bundle in which nothing else would load.
import './loader/own-files.js';

export type { CallOptions } from './caller/call.js';
export { RpcEndpointRef } from './caller/ref.js';
export type { WatchEvent } from './caller/watch.js';
export { Cluster, type ClusterEvents, type ClusterStats } from './cluster/cluster.js';
export { LocalCluster, type LocalClusterOptions } from './cluster/local-cluster.js';
export type { LocalNode } from './cluster/local-node.js';
export { registerClass, transfer } from './codec/codec.js';
export { Actor, type ActorContext } from './endpoint/actor.js';
export type { Endpoint } from './endpoint/endpoint.js';
export { type RpcCallContext, RpcEndpoint } from './endpoint/rpc-endpoint.js';
export type { Cancellable, Timers } from './endpoint/scope.js';
export type { DeadLetter, EndpointError, RpcEnvEvents } from './env/events.js';
export type { RpcEnvOptions } from './env/options.js';
export { RpcEnv } from './env/rpc-env.js';
export type { ConnectionStats, EndpointStats, EnvStats } from './env/stats.js';
export type { FileServer } from './files/file-server.js';
export type { TlsCertificates } from './net/security.js';
export type { Keyed, KeyedClass, KeyedOptions } from './patterns/keyed.js';
export type { PoolOptions, PoolRef, PoolRoute } from './patterns/pool.js';
export type { Subscription, Topic } from './patterns/topic.js';
export { type AddressLike, RpcAddress } from './rpc-address.js';
export { RpcError, type RpcErrorCode, type RpcOutcome } from './rpc-error.js';
export type { EndpointEnv } from './station/endpoint-env.js';
export type { StopOptions } from './station/env-view.js';
export type { ClassReference, EndpointClass, RestartOptions, SpawnOptions } from './station/spawn-request.js';
export { type Handling, setTracer, type Trace, type TracedCall, type Tracer } from './tracing.js';
