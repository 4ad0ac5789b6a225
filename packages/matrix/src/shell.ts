import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

const TIMEOUT = 240_000;

export interface Outcome {
  readonly failed: boolean;
  /** Both streams, as a terminal would show them. */
  readonly output: string;
}

/** A terminal that is open in one folder of a project, with one version of Node. */
export class Shell {
  constructor(
    readonly project: string,
    readonly nodePath = process.execPath,
    readonly folder = project,
  ) {}

  cd(folder: string): Shell {
    return new Shell(this.project, this.nodePath, join(this.folder, folder));
  }

  async attempt(command: string, ...args: string[]): Promise<Outcome> {
    // Without the repository's own tools, which a user would not have.
    const path = process.env.PATH!.split(delimiter).filter((entry) => !entry.endsWith(join('node_modules', '.bin')));
    const PATH = [dirname(this.nodePath), ...path].join(delimiter);
    const env = { ...process.env, PATH, NODE_PATH: undefined, npm_config_loglevel: 'error', NO_COLOR: '1' };
    const child = spawn(command, args, { cwd: this.folder, env, stdio: ['ignore', 'pipe', 'pipe'], timeout: TIMEOUT });
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding('utf8').on('data', (text) => (output += text));
    const [code] = await once(child, 'close');
    if (child.killed) throw new Error(`${command} ${args.join(' ')} never ended:\n${output}`);
    return { failed: code !== 0, output };
  }

  async run(command: string, ...args: string[]): Promise<string> {
    const { failed, output } = await this.attempt(command, ...args);
    if (failed) throw new Error(`${command} ${args.join(' ')} failed:\n${output}`);
    return output;
  }

  node(...args: string[]): Promise<string> {
    return this.run(this.nodePath, ...args);
  }

  npm(...args: string[]): Promise<string> {
    const npm = process.env.npm_execpath;
    if (!npm) throw new Error('Start the matrix with `npm run matrix`');
    return this.node(npm, ...args);
  }

  /** Runs a command of an installed package, without the shims that differ between systems. */
  tool(command: string, ...args: string[]): Promise<string> {
    const name = { tsc: 'typescript', attw: '@arethetypeswrong/cli' }[command] ?? command;
    const folder = join(this.project, 'node_modules', name);
    const { bin } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    return this.node(join(folder, bin[command] ?? bin), ...args);
  }
}
