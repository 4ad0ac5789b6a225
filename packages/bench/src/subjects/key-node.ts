// A node of the cluster in keys.ts. It answers each message with its resident size, and ends with its parent.
import { EtcdCluster } from '@postloop/etcd';
import { KeyedEcho } from './actors.js';

process.on('disconnect', () => process.exit());
await EtcdCluster.join({ etcd: { hosts: process.argv[2]! }, classes: [KeyedEcho] });
process.on('message', () => process.send!(process.memoryUsage.rss()));
process.send!('joined');
