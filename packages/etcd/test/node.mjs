// A node in a process of its own. It leaves at SIGTERM, and ends with the test that started it.
import process from 'node:process';
import { EtcdCluster } from '@postloop/etcd';

process.on('disconnect', () => process.exit());
const cluster = await EtcdCluster.join(JSON.parse(process.argv[2]));
for (const event of ['networkError', 'deadLetter', 'terminated', 'restarted', 'endpointError'])
  cluster.on(event, () => {});
process.on('SIGTERM', () => cluster.shutdown().then(() => process.channel.unref()));
process.send(String(cluster.env.address));
