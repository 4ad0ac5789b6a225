// Usage: main.ts [port]
import { LocalCluster } from 'postloop';
import { serve } from './gateway.js';

const cluster = await LocalCluster.start({ nodes: 3 });

await serve(cluster, Number(process.argv[2] ?? 8080));
