import { constants, type FileHandle, open, realpath, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { transfer } from '../codec/transfer.js';
import { Actor } from '../endpoint/actor.js';
import { RpcError } from '../rpc-error.js';
import { BUILT_IN } from '../wire/endpoint-id.js';

export const FILE_SOURCE = `${BUILT_IN}files`;

const CHUNK_BYTES = 256 * 1024;
/** What a chunk's encoding adds to it, at most. */
const CHUNK_OVERHEAD = 64;

/** The endpoint behind a file server. Each download is a stream, so a slow reader holds up nobody else. */
export class FileSource extends Actor {
  /** Local paths by published name. */
  readonly files = new Map<string, string>();
  readonly directories = new Map<string, string>();

  constructor(private readonly maxMessageSize: number) {
    super();
  }

  async *read(name: string, maxMessageSize: number): AsyncGenerator<Buffer> {
    const size = Math.min(CHUNK_BYTES, Math.min(maxMessageSize, this.maxMessageSize) - CHUNK_OVERHEAD);
    // The reason stays here: it would tell a peer what exists outside of what is published.
    const file = await this.#open(name).catch(() => undefined);
    if (!file) throw new RpcError('RPC_FILE_NOT_FOUND', `No readable file is published as /${name}`);
    try {
      for (;;) {
        const { buffer, bytesRead } = await file.read(Buffer.allocUnsafeSlow(size));
        if (bytesRead === 0) return;
        yield transfer(buffer.subarray(0, bytesRead), [buffer.buffer]);
      }
    } finally {
      await file.close();
    }
  }

  async #open(name: string): Promise<FileHandle | undefined> {
    const published = this.files.get(name);
    const path = published ?? (await this.#inDirectory(name));
    if (path === undefined) return undefined;
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      // A link could have been swapped in between the check and the opening, so what was opened is checked again.
      const opened = await file.stat();
      const meant = await stat(published ?? (await this.#inDirectory(name))!);
      if (opened.isFile() && opened.ino === meant.ino && opened.dev === meant.dev) return file;
      throw new Error('not a regular file');
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  /** The real path of `name` in the directory with the longest base that fits, unless that leads out of it. */
  async #inDirectory(name: string): Promise<string | undefined> {
    const bases = [...this.directories.keys()].filter((base) => name.startsWith(`${base}/`));
    const base = bases.sort((a, b) => b.length - a.length)[0];
    if (base === undefined) return undefined;
    const root = this.directories.get(base)!;
    const path = await realpath(join(root, name.slice(base.length)));
    return path.startsWith(join(root, sep)) ? path : undefined;
  }
}
