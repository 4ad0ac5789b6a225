import { invalid } from '../options.js';
import { finishesBy, now } from '../time/clock.js';
import type { EndpointId } from '../wire/endpoint-id.js';
import { type Fault, STOPPED } from '../wire/notes.js';
import { isCalledFrom } from './async-stack.js';
import { type Endpoint, INBOX } from './endpoint.js';
import type { Host } from './host.js';
import { Scope } from './scope.js';
import { Task, type Turn } from './turn.js';

/** The longest that a stopping endpoint waits for deferred replies, which may be waiting for what never comes. */
const DEFERRED_GRACE = 2500;

/** The turn whose synchronous part is running on this thread. */
let current: Turn | undefined;

/** One endpoint's queue of turns. It runs them in order, as many at a time as its concurrency allows. */
export class Inbox {
  state: 'starting' | 'running' | 'draining' | 'stopping' | 'stopped' = 'starting';
  first: Turn | undefined;
  private last: Turn | undefined;
  private running = 0;
  /** The turns that are awaiting something, deferred ones included. */
  open: Set<Turn> | undefined;
  /** Asked before each turn. A turn that it finds fault with is not run. */
  guard: ((turn: Turn) => Fault | undefined) | undefined;
  private onProgress: (() => void) | undefined;
  private ownScope: Scope | undefined;
  /** The scheduler's own: whether this inbox is in its line, and which one is behind it. */
  isScheduled = false;
  next: Inbox | undefined;
  received = 0;
  handled = 0;
  failed = 0;
  busyMs = 0;

  constructor(
    readonly host: Host,
    readonly id: EndpointId,
    readonly endpoint: Endpoint,
    private readonly concurrency: number,
  ) {
    Object.defineProperty(endpoint, INBOX, { value: this, configurable: true });
  }

  /** Whether the running code is part of some endpoint's turn. Slow. */
  static isInTurn(): boolean {
    return current !== undefined || isCalledFrom(Inbox.prototype.awaitTurn, awaitDeferredReply);
  }

  get scope(): Scope {
    return (this.ownScope ??= new Scope(this));
  }

  get isFull(): boolean {
    return this.running >= (this.state === 'starting' ? 1 : this.concurrency);
  }

  get hasTurn(): boolean {
    return this.first !== undefined && !this.isFull;
  }

  post(turn: Turn): void {
    if (this.state === 'stopping' || this.state === 'stopped') return turn.discard(STOPPED);
    if (this.last) this.last.next = turn;
    else this.first = turn;
    this.last = turn;
    this.host.scheduler.wake(this);
  }

  /** Runs the next turn as far as its first `await`, and returns the time at which that was reached. */
  takeTurn(time: number): number {
    const turn = this.first!;
    if (!(this.first = turn.next)) this.last = undefined;
    turn.next = undefined;
    turn.startedAt = time;
    turn.holdsInbox = true;
    this.running++;
    let pending: PromiseLike<unknown> | undefined;
    current = turn;
    try {
      const fault = this.guard?.(turn);
      const result = fault ? undefined : turn.run();
      if (fault) turn.refuse(fault);
      else if (typeof (result as PromiseLike<unknown> | undefined)?.then === 'function')
        pending = result as typeof pending;
      else turn.complete(result);
    } catch (error) {
      pending = Promise.reject(error);
    }
    current = undefined;
    time = now();
    if (pending) void this.awaitTurn(turn, pending);
    else this.release(turn, time);
    return time;
  }

  /** Ends a turn's hold on the inbox before its reply is there. */
  defer<T>(turn: Turn, reply: PromiseLike<T>): Promise<T> {
    this.release(turn, now());
    this.host.scheduler.wake(this);
    return new Promise((resolve, reject) => void awaitDeferredReply(reply, resolve, reject));
  }

  currentTurn(): Turn {
    if (current?.inbox === this) return current;
    const open = [...(this.open ?? [])];
    if (open.length === 1) return open[0]!;
    const holder = this.running === 1 && open.find((turn) => turn.holdsInbox);
    if (holder && isCalledFrom(Inbox.prototype.awaitTurn)) return holder;
    throw invalid(
      `this.context cannot know which call is meant: ${open.length} are under way in '${this.id.name}'. ` +
        'Read it at the top of the method, before any await, and keep it in a variable.',
    );
  }

  /** Runs `onStart`, and rejects with what that throws. */
  async start(): Promise<void> {
    const failure = await new Promise<{ error: unknown } | undefined>((done) => {
      this.post(new Task(this, 'onStart', () => this.endpoint.onStart(), done, true));
    });
    if (failure) {
      this.discardAll();
      throw failure.error;
    }
    if (this.state === 'starting') this.state = 'running';
    this.host.scheduler.wake(this);
  }

  /** Ends timers and watches, then waits until all that is queued has run. */
  async drain(deadline: number): Promise<void> {
    if (this.state === 'running' || this.state === 'starting') this.state = 'draining';
    this.ownScope?.end();
    await this.until(() => !this.first && this.running === 0);
    if (!this.open?.size) return;
    const replied = this.until(() => !this.open?.size);
    await finishesBy(Math.min(now() + DEFERRED_GRACE, (now() + deadline) / 2), replied);
  }

  /** Runs `onStop` once nothing else is running, and nothing after it. */
  async stop(): Promise<void> {
    while (this.state !== 'stopped' && (this.first || this.running > 0))
      await this.until(() => !this.first && this.running === 0);
    await new Promise((done) => {
      this.post(new Task(this, 'onStop', () => this.endpoint.onStop(), done));
      if (this.state !== 'stopped') this.state = 'stopping';
    });
    await this.until(() => this.running === 0);
  }

  /** Ends the inbox as it stands. What is queued is refused; what is running is left to itself. */
  close(): void {
    this.discardAll();
    this.state = 'stopped';
    this.ownScope?.end();
    this.onProgress?.();
  }

  private discardAll(): void {
    for (let turn; (turn = this.first); turn.discard(STOPPED)) this.first = turn.next;
    this.last = undefined;
  }

  private async awaitTurn(turn: Turn, pending: PromiseLike<unknown>): Promise<void> {
    const open = (this.open ??= new Set()).add(turn);
    this.host.scheduler.awaiting = turn;
    try {
      turn.complete(await pending);
    } catch (error) {
      this.failed++;
      const isHeard = turn.fail(error);
      const tell = (): Promise<void> => this.host.tellOfError(this, turn.method, error, isHeard);
      // After a deferral another turn may be running, and `onError` must not overlap it.
      if (turn.holdsInbox) await tell();
      else this.post(new Task(this, 'onError', tell));
    }
    open.delete(turn);
    const time = now();
    this.release(turn, time);
    this.host.scheduler.resume(this, time);
  }

  private release(turn: Turn, time: number): void {
    if (turn.holdsInbox) {
      turn.holdsInbox = false;
      this.running--;
      this.busyMs += time - turn.startedAt;
      turn.released(time - turn.startedAt);
    }
    this.onProgress?.();
  }

  private until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      this.onProgress = () => (this.state === 'stopped' || condition()) && resolve();
      this.onProgress();
    });
  }
}

/** Stands between a deferred reply and its handler, so that the async stack tells the two apart. */
async function awaitDeferredReply<T>(
  reply: PromiseLike<T>,
  resolve: (value: T) => void,
  reject: (error: unknown) => void,
): Promise<void> {
  try {
    resolve(await reply);
  } catch (error) {
    reject(error);
  }
}
