import { setImmediate } from 'node:timers';
import { now } from '../time/clock.js';
import type { Batch } from './envelope.js';

/** Input that the event loop does not see by itself. */
export interface Pollable {
  /** Delivers what has arrived. */
  poll(): void;
  /** Asks to be woken by the next input, and returns false if there is some already. */
  sleep(): boolean;
}

/** Input is part of a conversation if it is at most this many bytes, and this many ms after the last. */
const SMALL = 1024;
const SOON = 0.2;
/** How many such inputs in a row it takes to start polling: at first, and after polls that were all in vain. */
const LEAST_STREAK = 16;
const MOST_STREAK = 16 * 1024;
/** How long a poll lasts, in ms. */
const POLL = 0.1;

/**
 * To wake a sleeping thread takes longer than a whole call. So during a rapid exchange of small messages a thread
 * keeps its event loop turning for a moment after each. A poll that finds nothing means that the exchange is over, or
 * that the other side is waiting for this very core; each one doubles the evidence needed for the next.
 */
class Poller {
  private readonly awake = new Set<Pollable>();
  private isScheduled = false;
  private heardAt = 0;
  private streak = 0;
  private neededStreak = LEAST_STREAK;

  /** Notes that input has come. */
  heard({ bytes, attachments }: Batch): void {
    const time = now();
    if (bytes.length > SMALL || attachments.length > 0 || time - this.heardAt > SOON) this.streak = 0;
    else if (++this.streak >= this.neededStreak) {
      if (this.neededStreak > LEAST_STREAK) this.neededStreak -= this.neededStreak >> 4;
      this.schedule();
    }
    this.heardAt = time;
  }

  /** Polls `source` until this thread has nothing more to do. */
  attend(source: Pollable): void {
    this.awake.add(source);
    this.schedule();
  }

  private schedule(): void {
    if (!this.isScheduled) setImmediate(this.turn);
    this.isScheduled = true;
  }

  private readonly turn = (): void => {
    const { heardAt } = this;
    this.isScheduled = false;
    for (const source of this.awake) source.poll();
    if (this.heardAt !== heardAt) return this.schedule();
    if (this.streak >= this.neededStreak) {
      if (now() - heardAt < POLL) return this.schedule();
      this.streak = 0;
      this.neededStreak = Math.min(2 * this.neededStreak, MOST_STREAK);
    }
    for (const source of this.awake) {
      if (source.sleep()) this.awake.delete(source);
      else this.schedule();
    }
  };
}

/** This thread's one poller. */
export const poller = new Poller();
