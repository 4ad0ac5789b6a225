import { nextEvent, World } from '../support/world.js';
import { clusterSuite, NODES, SUITE_OPTIONS } from './suite.js';

clusterSuite(async () => {
  const world = new World();
  world.begin();
  const cluster = await world.cluster({ nodes: NODES, ...SUITE_OPTIONS });
  function replace(pid) {
    process.kill(pid, 'SIGKILL');
    return nextEvent(cluster, 'nodeUp');
  }
  return { cluster, replace, close: () => world.end() };
});
