// Times what happens once in a process, so this module loads postloop only when a probe does.
import type { Rigs } from '../harness/subject.js';
import { elapsed } from '../load/drive.js';

export default {
  async 'start-up'() {
    let started: { shutdown(): Promise<unknown> } | undefined;
    return {
      probes: {
        import: async () => ({ ms: await elapsed(() => import('postloop')) }),

        async 'first-spawn'() {
          const [{ RpcEnv }, { Echo }] = await Promise.all([import('postloop'), import('./actors.js')]);
          const ms = await elapsed(async () => {
            const env = (started = await RpcEnv.create());
            await (await env.spawn(Echo)).ask.count();
          });
          return { ms };
        },

        async 'cluster-start'() {
          const { LocalCluster } = await import('postloop');
          return { ms: await elapsed(async () => (started = await LocalCluster.start({ nodes: 3 }))) };
        },
      },
      close: async () => started?.shutdown(),
    };
  },
} satisfies Rigs;
