import { RpcEnv } from 'postloop';
import type { Rigs, Sample } from '../harness/subject.js';
import { order } from '../load/messages.js';
import { CHECKPOINTS, WORK } from '../suites/memory.js';
import { Echo, Slow } from './actors.js';
import { placeScales } from './scales.js';

export default {
  async postloop() {
    const env = await RpcEnv.create({ port: 0, maxQueuedBytes: WORK.maxQueuedBytes });
    const scales = await placeScales(env);

    /** Takes `steps` steps, and weighs the process at each checkpoint on the way. */
    async function soak(steps: number, step: () => Promise<unknown>): Promise<Sample> {
      const sample: Sample = {};
      let taken = 0;
      for (const percent of CHECKPOINTS) {
        for (; taken < (steps * percent) / 100; taken++) await step();
        const { live, rss } = await scales.weigh();
        sample[`live${percent}`] = live;
        sample[`rss${percent}`] = rss;
      }
      return sample;
    }

    return {
      probes: {
        async flood() {
          const slow = await env.spawn(Slow);
          let sent = 0;
          const sample = await soak(WORK.messages / 1000, async () => {
            await slow.ready();
            for (let i = 0; i < 1000; i++) slow.send.note(order.make(sent++));
          });
          if ((await slow.ask.count()) !== WORK.messages) throw new Error('Messages were lost or overtaken');
          return sample;
        },

        spawn: () =>
          soak(WORK.spawns, async () => {
            const echo = await env.spawn(Echo);
            await echo.ask.count();
            await env.stop(echo);
          }),

        async connect() {
          await env.spawn(Echo, { name: 'echo' });
          return soak(WORK.connections, async () => {
            const client = await RpcEnv.create();
            await (await client.setupEndpointRef<Echo>(env.address!, 'echo')).ask.count();
            await client.shutdown();
          });
        },
      },
      close: () => env.shutdown(),
    };
  },
} satisfies Rigs;
