import { pause, RETRY } from './pause.js';
import type { Store } from './store.js';
import { View } from './view.js';

/**
 * Keeps a view up to date. A watch only says when to read the whole cluster again, so no event can be missed, and a
 * compaction or a restore needs no care of its own.
 */
export class Follower {
  view = new View();
  private reading: Promise<unknown> = Promise.resolve();
  private next: Promise<void> | undefined;
  private watching = new AbortController();

  constructor(
    private readonly store: Store,
    private readonly onChange: (view: View, before: View) => void,
    private readonly closing: AbortSignal,
  ) {
    closing.addEventListener('abort', () => this.watching.abort());
  }

  /** A read that is under way may be too old for the caller, so all who ask meanwhile share the one after it. */
  refresh(): Promise<void> {
    if (this.next) return this.next;
    const next = (this.next = this.reading.then(async () => {
      this.next = undefined;
      const view = new View(await this.store.read());
      const before = this.view;
      this.view = view;
      if (view.version !== before.version) this.onChange(view, before);
    }));
    this.reading = next.catch(() => {});
    return next;
  }

  /** Gives up the current watch, whose connection may be dead without anyone knowing. */
  rewatch(): void {
    this.watching.abort();
  }

  async follow(): Promise<void> {
    while (!this.closing.aborted) {
      const watching = (this.watching = new AbortController());
      const onChange = (): void => void this.refresh().catch(() => watching.abort());
      // An etcd that cannot be reached is reported when it costs the lease.
      await this.refresh()
        .then(() => this.store.watch(this.view.revision, onChange, watching.signal))
        .catch(() => {});
      await pause(RETRY, this.closing);
    }
  }
}
