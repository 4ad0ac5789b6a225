import { isUtf8 } from 'node:buffer';
import { createReadStream, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const SPLIT_BYTES = 1024 * 1024;

/** The bytes of a file from `start` up to `end`, cut between words. */
export interface Split {
  path: string;
  start: number;
  end: number;
}

/** The file at `path`, or those below it, apart from links, hidden entries and `node_modules`. */
export function filesUnder(path: string, ignored: string[] = []): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isFile()) return [path];
  if (!stats?.isDirectory()) throw new Error(`${path} ${stats ? 'is not a file or a folder' : 'does not exist'}`);
  return readdirSync(path, { withFileTypes: true })
    .filter((entry) => entry.isFile() || entry.isDirectory())
    .filter(({ name }) => !name.startsWith('.') && name !== 'node_modules' && !ignored.includes(name))
    .flatMap(({ name }) => filesUnder(join(path, name), ignored));
}

/** Cuts a file into pieces of about `SPLIT_BYTES`. Gives `undefined` unless all of it is UTF-8 text. */
export async function splitsOf(path: string): Promise<Split[] | undefined> {
  const splits: Split[] = [];
  let start = 0;
  let rest = Buffer.alloc(0);
  const take = (length: number): boolean => {
    const piece = rest.subarray(0, length);
    rest = rest.subarray(length);
    if (length > 0) splits.push({ path, start, end: (start += length) });
    return isUtf8(piece) && !piece.includes(0);
  };
  for await (const chunk of createReadStream(path, { highWaterMark: SPLIT_BYTES }) as AsyncIterable<Buffer>) {
    const cut = chunk.length === SPLIT_BYTES ? chunk.findLastIndex(endsWord) : -1;
    const kept = rest.length;
    rest = Buffer.concat([rest, chunk]);
    if (cut >= 0 && !take(kept + cut + 1)) return undefined;
  }
  return take(rest.length) ? splits : undefined;
}

/** In UTF-8 a byte below 128 is never part of another character. */
function endsWord(byte: number): boolean {
  return byte < 128 && /[^\w']/.test(String.fromCharCode(byte));
}
