import { mkdirSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

/**
 * Where compiled TypeScript is kept, or `false` if there is no safe place, which only costs time. Whoever can write
 * there chooses the code that we run, and jiti's default is a shared temporary directory.
 */
export function cacheDirectory(): string | false {
  try {
    const wanted = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'postloop');
    mkdirSync(wanted, { recursive: true, mode: 0o700 });
    const directory = realpathSync(wanted);
    return isPrivate(directory) && directory;
  } catch {
    return false;
  }
}

function isPrivate(directory: string): boolean {
  const user = process.getuid?.();
  // Windows has no modes, and keeps a user's profile private.
  if (user === undefined) return true;
  for (let path = directory; ; path = dirname(path)) {
    const { uid, mode } = statSync(path);
    // Others may not even enter the directory. In a sticky parent, such as /tmp, they cannot replace what is ours.
    const forbidden = path === directory ? 0o077 : mode & 0o1000 ? 0 : 0o022;
    if ((uid !== user && uid !== 0) || mode & forbidden) return false;
    if (path === dirname(path)) return true;
  }
}
