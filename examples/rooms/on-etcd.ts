// Usage: on-etcd.ts [port] [etcd's address]. Start as many as you like: each is a gateway and a node.
import { EtcdCluster } from '@postloop/etcd';
import { serve } from './gateway.js';
import { Room } from './room.js';

const hosts = process.argv[3] ?? '127.0.0.1:2379';
const cluster = await EtcdCluster.join({ etcd: { hosts }, cluster: 'rooms', classes: [Room] });

await serve(cluster, Number(process.argv[2] ?? 8080));
