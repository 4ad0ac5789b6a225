import buffer from 'node:buffer';
import { inspect } from 'node:util';
import { RpcError } from '../rpc-error.js';
import { toJsonValue } from './json.js';

/** What a terminal obeys or reorders instead of showing, and what UTF-8 cannot hold. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\p{Cs}]/gu;

/** One line of inert text. The escapes are JSON's, so JSON text keeps its meaning. */
export function plain(text: unknown): string {
  return String(text).replace(UNPRINTABLE, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function plainLines(text: string): string {
  return text.split('\n').map(plain).join('\n');
}

/** One line of JSON. */
export function json(data: unknown): string {
  return plain(JSON.stringify(data));
}

/** The whole of a value, as Node's REPL would show it. */
export function formatValue(value: unknown): string {
  Object.assign(buffer, { INSPECT_MAX_BYTES: Infinity });
  return plainLines(inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null }));
}

export function formatError(error: unknown, asJson = false): string {
  if (asJson) return json({ error: toJsonValue(error) });
  if (!(error instanceof RpcError)) return `postloop: ${formatValue(error)}`;
  return `postloop: ${plainLines(String(error.message))} (${plain(error.code)})`;
}

/** Resolves once the line has been taken, so that a slow reader slows the command down. */
export function print(line: string, stream: NodeJS.WriteStream = process.stdout): Promise<void> {
  return new Promise((resolve) => stream.write(`${line}\n`, () => resolve()));
}
