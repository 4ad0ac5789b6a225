/**
 * Longer strings cross as they lie in memory, in Latin-1 or UTF-16. That is faster than a trip through UTF-8, and
 * keeps lone surrogates. They are joined into runs, so that one native call copies many.
 */

/** A decoded string is a slice that keeps its run alive, so runs are short. */
export const RUN_LENGTH = 2048;

const RUN_HEADER_BYTES = 4;
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

export function isWide(text: string): boolean {
  return BEYOND_LATIN1.test(text);
}

export function encodingOf(wide: boolean): BufferEncoding {
  return wide ? 'utf16le' : 'latin1';
}

export function maxBytesOfRuns(runs: readonly string[]): number {
  let bytes = 0;
  for (const run of runs) bytes += RUN_HEADER_BYTES + run.length * 2;
  return bytes;
}

/** Writes each run after its size in bytes, which is negative for UTF-16. Returns where they end. */
export function writeRuns(runs: readonly string[], bytes: Buffer, position: number): number {
  for (const run of runs) {
    const wide = isWide(run);
    const size = wide ? run.length * 2 : run.length;
    position = bytes.writeInt32LE(wide ? -size : size, position);
    position += bytes.write(run, position, size, encodingOf(wide));
  }
  return position;
}

export function readRuns(bytes: Buffer, position: number, end: number): string[] {
  const runs: string[] = [];
  while (position < end) {
    const size = bytes.readInt32LE(position);
    const start = position + RUN_HEADER_BYTES;
    position = start + Math.abs(size);
    if (position > end) throw new Error('its text is cut short');
    runs.push(bytes.toString(encodingOf(size < 0), start, position));
  }
  return runs;
}
