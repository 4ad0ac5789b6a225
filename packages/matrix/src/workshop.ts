import { cpSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Shell } from './shell.js';

export const ROOT = join(import.meta.dirname, '../../..');
const FIXTURES = join(import.meta.dirname, '../fixtures');

export type Manager = 'npm' | 'pnpm';

/** vitest 5 does not run on Node 20, and ts-jest and ts-node do not run on TypeScript 7. */
const TOOLS = [
  ...['tsx@4', 'ts-node@10', 'typescript@6.0', '@types/node@20', 'esbuild@0.28'],
  ...['jest@30', '@jest/globals@30', 'ts-jest@29', 'vitest@4'],
];

/** A temporary folder with what cells share: the tarball, versions of Node, and installed projects. */
export class Workshop implements Disposable {
  // A short name, since Unix sockets go below it.
  readonly #folder = realpathSync(mkdtempSync(join(tmpdir(), 'pl-')));
  readonly #made = new Map<string, Promise<string>>();

  constructor() {
    const folder = this.#folder;
    Object.assign(process.env, { TMPDIR: folder, TEMP: folder, XDG_CONFIG_HOME: folder, XDG_CACHE_HOME: folder });
  }

  emptyFolder(name = 'folder'): Shell {
    return new Shell(mkdtempSync(join(this.#folder, name)));
  }

  /** The tarball of the working tree, as last built. */
  tarball(): Promise<string> {
    return this.#once('tarball', () => this.pack(ROOT, '--ignore-scripts'));
  }

  async pack(repository: string, ...flags: string[]): Promise<string> {
    const { folder } = this.emptyFolder();
    await new Shell(repository).npm('pack', '--pack-destination', folder, ...flags);
    return join(folder, readdirSync(folder)[0]!);
  }

  /** A new project that holds the fixtures and has installed `packages`. */
  async install(packages: string[], manager: Manager = 'npm', name?: string): Promise<Shell> {
    const shell = this.emptyFolder(name);
    cpSync(FIXTURES, shell.folder, { recursive: true });
    writeFileSync(join(shell.folder, 'package.json'), '{ "private": true }');
    if (manager === 'npm') await shell.npm('install', '--no-audit', '--no-fund', ...packages);
    else await shell.npm('exec', '--yes', '--', 'pnpm@10', 'add', '--store-dir', this.#folder, ...packages);
    return shell;
  }

  /** The project in which `manager` has installed the tarball and every runner. */
  project(manager: Manager): Promise<string> {
    return this.#once(manager, async () => {
      // With scripts, esbuild would replace its command with a binary, which `Shell.tool` cannot run.
      const packages = ['--ignore-scripts', await this.tarball(), ...TOOLS];
      return (await this.install(packages, manager, 'my café & co ')).folder;
    });
  }

  /** The path of a Node of that major version: this one, or the newest that npm has. */
  node(major: number): Promise<string> {
    return this.#once(`node ${major}`, async () => {
      if (parseInt(process.versions.node) === major) return process.execPath;
      const { platform, arch } = process;
      const system = `${platform === 'win32' ? 'win' : platform}-${arch}`;
      const name = system === 'darwin-arm64' ? `node-bin-${system}` : `node-${system}`;
      const { folder } = await this.install(['--ignore-scripts', `${name}@${major}`]);
      return join(folder, 'node_modules', name, 'bin', platform === 'win32' ? 'node.exe' : 'node');
    });
  }

  [Symbol.dispose](): void {
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 3 });
  }

  #once(key: string, make: () => Promise<string>): Promise<string> {
    if (!this.#made.has(key)) this.#made.set(key, make());
    return this.#made.get(key)!;
  }
}
