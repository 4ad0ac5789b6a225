export { EtcdCluster } from './etcd-cluster.js';
export type { EtcdClusterOptions } from './options.js';
