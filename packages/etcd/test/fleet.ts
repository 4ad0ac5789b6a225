import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Clerk, Room } from '../../postloop/test/cluster/actors.js';
import { SECRET } from '../../postloop/test/support/world.js';
import { EtcdCluster } from '../dist/index.js';

export const CLASSES = ['Room', 'Clerk'].map((name) => ({ module: Room.module, export: name }));

let fleets = 0;

/** The members of one cluster: some in this process, and some in processes of their own. */
export class Fleet {
  readonly children = new Map<number, { child: ChildProcess; address: string }>();
  private readonly started: ChildProcess[] = [];
  private readonly members: EtcdCluster[] = [];
  readonly options;

  constructor(hosts: string, options = {}) {
    this.options = { etcd: { hosts }, cluster: `fleet ${++fleets}`, secret: SECRET, threads: 1, ...options };
  }

  async join(options = {}) {
    const member = await EtcdCluster.join({ classes: [Room, Clerk], ...this.options, ...options });
    this.members.push(member.on('networkError', () => {}));
    return member;
  }

  /** Resolves to the node's pid once it has joined. */
  async fork(options = {}) {
    const argument = JSON.stringify({ classes: CLASSES, ...this.options, ...options });
    const child = fork(join(__dirname, 'node.mjs'), [argument], { execArgv: [], env: process.env });
    this.started.push(child);
    const [address] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
    if (typeof address !== 'string') throw new Error('A node has failed to join');
    this.children.set(child.pid!, { child, address });
    return child.pid!;
  }

  /** Resolves to the exit code. */
  async kill(pid: number, signal: NodeJS.Signals = 'SIGKILL') {
    const { child } = this.children.get(pid)!;
    child.kill(signal);
    return (await once(child, 'exit'))[0];
  }

  async close() {
    // Callers go last, since an `onStop` may call a witness in one.
    const nodes = this.members.filter((member) => member.addresses.map(String).includes(String(member.env.address)));
    for (const group of [nodes, this.members]) await Promise.all(group.map((each) => each.shutdown({ timeout: 5000 })));
    await Promise.all(this.started.map((child) => child.kill('SIGKILL') && once(child, 'exit')));
  }
}
