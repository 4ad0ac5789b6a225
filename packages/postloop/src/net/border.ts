import { now } from '../time/clock.js';
import { type Batch, Envelope, Kind } from '../wire/envelope.js';
import { brokenFrame } from '../wire/frame-parser.js';
import type { Fault } from '../wire/notes.js';
import { decodeNote } from '../wire/parcel.js';
import type { Pulse } from './pulse.js';

/** Readies a batch for TCP. Machines share no clock, so a deadline crosses as the time that remains. */
export function clearOutgoing(batch: Batch, pulse: Pulse): void {
  const time = now();
  let needsReceipt = false;
  for (const envelope = new Envelope(batch); envelope.next();) {
    const { kind } = envelope;
    if (kind === Kind.Ask || kind === Kind.Stream) envelope.amount -= time;
    // A call that has an answer keeps its process alive by itself.
    else needsReceipt ||= kind === Kind.Send || kind === Kind.Reply || kind === Kind.Failure;
  }
  if (needsReceipt) pulse.wrote();
}

/**
 * Undoes that, and throws at a malformed note. Notes are read later and on other threads, where a throw could no
 * longer be laid at this connection's door.
 */
export function clearIncoming(batch: Batch, pulse: Pulse): void {
  const time = now();
  for (const envelope = new Envelope(batch); envelope.next();) {
    const { kind } = envelope;
    if (kind === Kind.Ask || kind === Kind.Stream) envelope.amount += time;
    else if (kind === Kind.Beat) pulse.receive(envelope);
    else if (kind === Kind.Stop) checkStop(decodeNote(envelope));
    else if (kind === Kind.Returned || kind === Kind.Broken) checkFault(decodeNote(envelope));
  }
}

function checkStop(note: unknown): void {
  if (!(Array.isArray(note) && typeof note[0] === 'number' && note[0] >= 0)) throw brokenFrame('a stop has no timeout');
}

function checkFault(note: unknown): void {
  const { code, reason } = Object(note) as Fault;
  if (typeof code !== 'string' || typeof reason !== 'string') throw brokenFrame('a refusal has no code or reason');
}
