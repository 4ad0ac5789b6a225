import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { RpcError } from '../rpc-error.js';

const SHORTEST = 16;

/** Refuses a weak secret without repeating it. */
export function checkSecret(secret: unknown, source: string): string {
  if (typeof secret === 'string' && secret.length >= SHORTEST) return secret;
  throw new RpcError(
    'RPC_INVALID_ARGUMENT',
    `The secret in ${source} must be a string of at least ${SHORTEST} characters`,
  );
}

/** `POSTLOOP_SECRET`, or else the user's own secret, which is made on first use. */
export function defaultSecret(): string {
  const { POSTLOOP_SECRET, XDG_CONFIG_HOME, APPDATA } = process.env;
  if (POSTLOOP_SECRET !== undefined) return checkSecret(POSTLOOP_SECRET, 'POSTLOOP_SECRET');
  const file = join(XDG_CONFIG_HOME || APPDATA || join(homedir(), '.config'), 'postloop', 'secret');
  try {
    if (!existsSync(file)) create(file);
    // Windows has no such permission bits, and keeps a user's profile private by itself.
    if (process.platform !== 'win32' && statSync(file).mode & 0o077) {
      throw new Error('other users can open it. Run chmod 600 on it');
    }
    return checkSecret(readFileSync(file, 'utf8').trim(), 'that file');
  } catch (cause) {
    const message = `The secret in ${file} cannot be used: ${(cause as Error).message}. Or set POSTLOOP_SECRET.`;
    throw new RpcError('RPC_AUTH', message, 'not-run', cause);
  }
}

/** The file appears whole or not at all, so processes that start together agree on one secret. */
function create(file: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${randomBytes(8).toString('hex')}`;
  writeFileSync(draft, `${randomBytes(32).toString('base64url')}\n`, { mode: 0o600 });
  try {
    linkSync(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
}
