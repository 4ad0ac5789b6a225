import type * as Msgpackr from 'msgpackr';
import type { Payload } from './format.js';

// This entry point has no types, but it loads in a quarter of the time, compiles nothing that it reads, and has an
// extension table and an arena apart from those of the `msgpackr` that an application imports.
// eslint-disable-next-line @typescript-eslint/no-require-imports
const { Packr, Unpackr, REUSE_BUFFER_MODE, RESET_BUFFER_MODE } = require('msgpackr/index-no-eval') as typeof Msgpackr;

const packr = new Packr({ useRecords: false });
const unpackr = new Unpackr({ useRecords: false, mapsAsObjects: false, structuredClone: false });

const MAX_IDLE_ARENA = 4 << 20;
const scratch = Buffer.allocUnsafeSlow(8192);

/** The result is valid until the next call. */
export function pack(tokens: unknown, attachments: readonly ArrayBuffer[]): Payload {
  const bytes = packr.pack(tokens, REUSE_BUFFER_MODE | RESET_BUFFER_MODE) as Buffer & { start: number; end: number };
  if (bytes.length > MAX_IDLE_ARENA) packr.useBuffer(Buffer.allocUnsafeSlow(scratch.length));
  return { bytes, start: bytes.start, end: bytes.end, attachments };
}

/**
 * Binary tokens in the result are valid until the next call. msgpackr reads a copy, because it adds a property to its
 * source, holds on to it, and can be led to read the bytes before `start`.
 */
export function unpack({ bytes, start, end }: Payload): unknown {
  const length = end - start;
  if (length <= 0) throw new Error('it is empty');
  const source = length <= scratch.length ? scratch : Buffer.allocUnsafeSlow(length);
  if (length > 64) bytes.copy(source, 0, start, end);
  else for (let i = 0; i < length; i++) source[i] = bytes[start + i]!;
  return unpackr.unpack(source, length);
}
