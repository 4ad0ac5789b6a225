import { type Kind, RpcError } from 'postloop';
import type { Follower } from './follower.js';
import { pause, RETRY } from './pause.js';
import type { Store } from './store.js';
import { Key, type StoredKind, storedForm, type View } from './view.js';

/** The singles that this process has added. They end with its lease, so it adds them again under the next. */
export class Singles {
  private readonly added = new Map<string, { readonly stored: StoredKind; lease: string | undefined }>();

  constructor(
    private readonly store: Store,
    private readonly follower: Follower,
  ) {}

  async add(kind: Kind, home: string | undefined, lease: string): Promise<void> {
    const { name } = kind;
    const taken = (): RpcError => new RpcError('RPC_NAME_TAKEN', `There is already an endpoint named '${name}'`);
    if (this.added.has(name)) throw taken();
    this.added.set(name, { stored: storedForm(kind), lease: undefined });
    try {
      if (!(await this.write(name, lease, home))) throw taken();
    } catch (error) {
      this.added.delete(name);
      throw error;
    }
  }

  async restore(lease: string): Promise<void> {
    for (const [name, single] of this.added) {
      if (single.lease !== undefined && !(await this.write(name, lease))) this.added.delete(name);
    }
  }

  /** One that has gone while its lease is there was stopped. */
  forgetStopped({ members, singles }: View): void {
    for (const [name, { lease }] of this.added) {
      if (lease !== undefined && members.has(lease) && singles.get(name)?.lease !== lease) this.added.delete(name);
    }
  }

  /** Removes a single that any process has added, however long it takes to reach etcd. */
  async remove(name: string, signal: AbortSignal): Promise<void> {
    const entry = this.follower.view.singles.get(name);
    while (entry && !signal.aborted) {
      try {
        return await this.store.delete([[Key.single(name), entry.born]]);
      } catch {
        await pause(RETRY, signal);
      }
    }
  }

  private async write(name: string, lease: string, home?: string): Promise<boolean> {
    const single = this.added.get(name)!;
    await this.store.create([Key.single(name)], { ...single.stored, home }, lease);
    await this.follower.refresh();
    if (this.follower.view.singles.get(name)?.lease === lease) single.lease = lease;
    return single.lease === lease;
  }
}
