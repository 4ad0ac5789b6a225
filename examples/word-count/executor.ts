import { createReadStream } from 'node:fs';
import { text } from 'node:stream/consumers';
import { Actor } from 'postloop';
import type { Split } from './input.js';

/** Letters, digits and underscores of any script, with their accents and any apostrophes between them. */
const WORD = /[\p{L}\p{N}_](?:['’]?[\p{L}\p{M}\p{N}_]){0,999}/gu;

export class Executor extends Actor {
  static readonly module = import.meta.url;

  async count({ path, start, end }: Split): Promise<Map<string, number>> {
    // In a plain object, `constructor` and `__proto__` would go wrong.
    const counts = new Map<string, number>();
    for (const [spelling] of (await text(createReadStream(path, { start, end: end - 1 }))).matchAll(WORD)) {
      const word = spelling.toLowerCase().normalize().replaceAll('’', "'");
      counts.set(word, (counts.get(word) ?? 0) + 1);
    }
    return counts;
  }
}
