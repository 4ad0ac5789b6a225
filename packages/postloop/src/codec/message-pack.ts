/**
 * A payload's bytes are one MessagePack value: a lone token, or a flat array of tokens. msgpackr thus sees only what it
 * carries exactly. If there is text, a header with that value's size comes before it and the runs come after.
 */
import type * as Msgpackr from 'msgpackr';
import type { Payload } from './format.js';
import { maxBytesOfRuns, readRuns, writeRuns } from './text.js';

// This entry point has no types, but it loads in a quarter of the time, compiles nothing that it reads, and has an
// extension table and an arena apart from those of the `msgpackr` that an application imports.
// eslint-disable-next-line @typescript-eslint/no-require-imports
const msgpackr = require('msgpackr/index-no-eval') as typeof Msgpackr;

const packr = new msgpackr.Packr({ useRecords: false });
const unpackr = new msgpackr.Unpackr({ useRecords: false, copyBuffers: true, structuredClone: false });

/** The one byte that starts no MessagePack value. */
const HAS_TEXT = 0xc1;
const HEADER_BYTES = 5;
const IN_PLACE = msgpackr.REUSE_BUFFER_MODE | msgpackr.RESET_BUFFER_MODE;
const AFTER_HEADER = IN_PLACE | msgpackr.RESERVE_START_SPACE | HEADER_BYTES;
const MAX_IDLE_ARENA = 4 << 20;
const scratch = Buffer.allocUnsafeSlow(8192);

type Arena = Buffer & { start: number; end: number };

/** The result is valid until the next call. */
export function pack(tokens: unknown[], runs: string[] | undefined, attachments: readonly ArrayBuffer[]): Payload {
  const arena = packr.pack(tokens.length === 1 ? tokens[0] : tokens, runs ? AFTER_HEADER : IN_PLACE) as Arena;
  const { start, end } = arena;
  if (arena.length > MAX_IDLE_ARENA) packr.useBuffer(Buffer.allocUnsafeSlow(scratch.length));
  if (runs === undefined) return { bytes: arena, start, end, attachments };
  arena[start] = HAS_TEXT;
  arena.writeUInt32BE(end - start - HEADER_BYTES, start + 1);
  const room = end + maxBytesOfRuns(runs);
  const bytes = room <= arena.length ? arena : Buffer.allocUnsafeSlow(room);
  if (bytes !== arena) arena.copy(bytes, start, start, end);
  return { bytes, start, end: writeRuns(runs, bytes, end), attachments };
}

export function unpack({ bytes, start, end }: Payload): { tokens: unknown[]; runs: string[] | undefined } {
  if (bytes[start] !== HAS_TEXT) return { tokens: unpackTokens(bytes, start, end), runs: undefined };
  const textStart = start + HEADER_BYTES + bytes.readUInt32BE(start + 1);
  if (textStart > end) throw new Error('it is cut short');
  return { tokens: unpackTokens(bytes, start + HEADER_BYTES, textStart), runs: readRuns(bytes, textStart, end) };
}

/** msgpackr reads a copy: it adds a property to its source, holds on to it, and can be led to read before `start`. */
function unpackTokens(bytes: Buffer, start: number, end: number): unknown[] {
  const length = end - start;
  if (length <= 0) throw new Error('it is empty');
  const source = length <= scratch.length ? scratch : Buffer.allocUnsafeSlow(length);
  if (length > 64) bytes.copy(source, 0, start, end);
  else for (let i = 0; i < length; i++) source[i] = bytes[start + i]!;
  try {
    const tokens: unknown = unpackr.unpack(source, length);
    return Array.isArray(tokens) ? tokens : [tokens];
  } catch {
    // Its own error could quote what an earlier message left in the scratch buffer.
    throw new Error('it is malformed');
  } finally {
    // Reading something else makes it let go of a large copy.
    if (source !== scratch) unpackr.unpack(scratch.fill(0, 0, 1), 1);
  }
}
