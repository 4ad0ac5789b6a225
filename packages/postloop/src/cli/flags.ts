import { readFileSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { RpcEnvOptions } from '../env/options.js';
import { checkSecret } from '../net/secret.js';
import { invalid } from '../options.js';

/** The flags that every command has. Those that name a file hold its contents. */
export interface CommonFlags {
  readonly json?: boolean;
  readonly secretFile?: Buffer;
  readonly tlsCert?: Buffer;
  readonly tlsKey?: Buffer;
  readonly tlsCa?: Buffer;
  readonly tlsServername?: string;
}

export function addCommonFlags(command: Command): void {
  const secret = new Option(
    '--secret-file <file>',
    "the shared secret (default: $POSTLOOP_SECRET, else the user's own)",
  );
  command
    .option('--json', 'print JSON, one value per line')
    .optionsGroup('Credentials:')
    .addOption(secret.argParser(contents).conflicts(['tlsCert', 'tlsKey', 'tlsCa']))
    .option('--tls-cert <file>', 'a certificate in PEM, in place of a secret', contents)
    .option('--tls-key <file>', 'its key, with any passphrase in $POSTLOOP_TLS_PASSPHRASE', contents)
    .option('--tls-ca <file>', "the authority that signed the peers' certificates", contents)
    .option('--tls-servername <name>', "the name that the peers' certificates must bear");
}

export function credentialsFrom(flags: CommonFlags): Pick<RpcEnvOptions, 'secret' | 'tls'> {
  const { secretFile, tlsCert: cert, tlsKey: key, tlsCa: ca, tlsServername: servername } = flags;
  if (cert && key && ca) {
    return { tls: { cert, key, ca, servername, passphrase: process.env.POSTLOOP_TLS_PASSPHRASE || undefined } };
  }
  if (cert || key || ca || servername) throw invalid('Certificates need all of --tls-cert, --tls-key and --tls-ca');
  return secretFile ? { secret: checkSecret(secretFile.toString().trim(), '--secret-file') } : {};
}

export function contents(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
}

export function wholeNumber(least: number, most = 2 ** 31 - 1): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}
