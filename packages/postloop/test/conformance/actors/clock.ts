import { setTimeout } from 'node:timers/promises';
import { Actor, type RpcEndpointRef } from 'postloop';
import type { Witness } from '../../support/witness.js';

export class Clock extends Actor {
  static readonly module = __filename;

  constructor(private readonly witness: RpcEndpointRef<Witness>) {
    super();
  }

  tick(times: number) {
    let ticks = 0;
    const timer = this.timers.every(5, () => {
      this.witness.send.note(++ticks);
      if (ticks < times) return;
      timer.cancel();
      this.timers.after(30, () => this.witness.send.note('quiet'));
    });
  }

  tickByItself(times: number) {
    let ticks = 0;
    const timer = setInterval(() => {
      this.witness.send.note(++ticks);
      if (ticks === times) clearInterval(timer);
    }, 5);
  }

  /** Outlasts its own timers, all of which are due before it ends. */
  async outlast() {
    const every = this.timers.every(1, () => {
      this.witness.send.note('every');
      this.timers.after(0, () => this.witness.send.note('last'));
      every.cancel();
    });
    this.timers.after(1, () => this.witness.send.note('after'));
    const cancelled = this.timers.after(1, () => this.witness.send.note('cancelled'));
    await setTimeout(20);
    cancelled.cancel();
    this.witness.send.note('handler');
  }

  slowTicks() {
    let ticks = 0;
    const timer = this.timers.every(1, async () => {
      this.witness.send.note(++ticks);
      await setTimeout(20);
      timer.cancel();
      this.timers.after(0, () => this.witness.send.note('last'));
    });
  }

  failLater() {
    this.timers.after(0, () => Promise.reject(new Error('Oops')));
  }

  start(delay: number, callback: unknown = () => this.witness.send.note('tick')) {
    this.timers.every(delay, callback as () => void);
  }

  override onError(error: unknown) {
    this.witness.send.note((error as Error).message);
  }

  override async onStop() {
    this.witness.send.note('stop');
    this.timers.after(0, () => this.witness.send.note('tick'));
    await setTimeout(10);
    await this.witness.ask.note('stopped');
  }
}
