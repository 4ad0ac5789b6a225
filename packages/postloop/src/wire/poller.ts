import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers';
import { now } from '../time/clock.js';
import type { Batch } from './envelope.js';

/** The link to a thread or a process. */
export interface Partner {
  /** Where cores are short, those with the lowest ranks keep one to themselves. */
  readonly rank: number;
  /** Whether it takes turns with this thread on one core, so that neither may spin while it waits for the other. */
  sharesCore: boolean;
}

/** Input that the event loop does not see by itself. */
export interface Pollable extends Partner {
  /** Delivers what has arrived. */
  poll(): void;
  /** Asks to be woken by the next input, and returns false if there is some already. */
  sleep(): boolean;
  /** Gives up the core until the next input, for `ms` at most. Waking from this is cheaper than from a sleep. */
  doze(ms: number): void;
  /** Watches for the next input for a few µs. */
  spin(): void;
}

const CORES = availableParallelism();

/** Input is part of a rapid exchange if it is at most this many bytes, and this many ms after the last. */
const SMALL = 1024;
const SOON = 0.25;
/** How many such inputs in a row it takes to start polling. */
const STREAK = 16;
/** How long a poll lasts, in ms. */
const POLL = 0.12;
/** How many polls may find nothing before a rest. The system needs a few ms to move two threads off one core. */
const PATIENCE = 64;
/** What a poll that finds something wins back: polling goes on while four in five do. */
const REWARD = 0.25;
/** In ms. Each rest is twice the last, until polling pays again. */
const FIRST_REST = 20;
const LONGEST_REST = 1000;

/**
 * To wake a sleeping thread takes longer than a whole call. So during a rapid exchange of small messages a thread
 * keeps its event loop turning for a moment after each. Polls that find nothing mean that the answer is slow, or that
 * the other side is waiting for this very core, and then the thread rests from polling.
 */
class Poller {
  /** The link that has been written to since the last input, and so is likely to bring the next. */
  expected: Pollable | undefined;
  private readonly awake = new Set<Pollable>();
  private readonly partners: Partner[] = [];
  private isScheduled = false;
  private heardAt = 0;
  private isBusy = false;
  private streak = 0;
  private isPolling = false;
  private patience = PATIENCE;
  private rest = FIRST_REST;
  private restUntil = 0;

  /** Notes that input has come. */
  heard(partner: Partner, { start, end, attachments }: Batch): void {
    const time = now();
    this.isBusy = time - this.heardAt <= SOON;
    this.heardAt = time;
    this.expected = undefined;
    if (this.isPolling) this.found();
    if (this.isBusy && end - start <= SMALL && attachments.length === 0) this.extendStreak(partner);
    else this.streak = this.partners.length = 0;
    this.isPolling = this.streak >= STREAK && time >= this.restUntil;
    if (this.isPolling) this.schedule();
  }

  /** Takes charge of a source that has woken this thread: it is polled while more is likely, and then put to sleep. */
  attend(source: Pollable): void {
    if (!this.isBusy && source.sleep()) return;
    this.awake.add(source);
    this.schedule();
  }

  private extendStreak(partner: Partner): void {
    if (!this.partners.includes(partner)) this.partners.push(partner);
    if (++this.streak % STREAK !== 0) return;
    this.partners.sort((a, b) => a.rank - b.rank).forEach((each, i) => (each.sharesCore = i + 1 >= CORES));
    this.partners.length = 0;
  }

  private schedule(): void {
    if (!this.isScheduled) setImmediate(this.turn);
    this.isScheduled = true;
  }

  private readonly turn = (): void => {
    const { heardAt, expected } = this;
    this.isScheduled = false;
    if (this.isPolling && expected) {
      this.awake.add(expected);
      if (expected.sharesCore) expected.doze(POLL);
      else expected.spin();
    }
    for (const source of this.awake) source.poll();
    if (this.heardAt !== heardAt) return this.schedule();
    if (this.isPolling) {
      if (now() - heardAt < POLL) return this.schedule();
      this.missed();
    }
    for (const source of this.awake) {
      if (source.sleep()) this.awake.delete(source);
      else this.schedule();
    }
  };

  private found(): void {
    if ((this.patience += REWARD) < 2 * PATIENCE) return;
    this.patience = PATIENCE;
    this.rest = FIRST_REST;
  }

  private missed(): void {
    this.isPolling = false;
    if (--this.patience > 0) return;
    this.patience = PATIENCE;
    this.restUntil = now() + this.rest;
    this.rest = Math.min(2 * this.rest, LONGEST_REST);
  }
}

/** This thread's one poller. */
export const poller = new Poller();
