import { createHmac } from 'node:crypto';
import type { ConnectionOptions, TlsOptions } from 'node:tls';
import { invalid } from '../options.js';
import { defaultSecret } from './secret.js';

/** Certificates in place of a secret. Each side shows its own, and checks the other's against `ca`. */
export interface TlsCertificates {
  readonly key: string | Buffer;
  readonly cert: string | Buffer;
  readonly ca: string | Buffer | (string | Buffer)[];
  readonly passphrase?: string;
  /** The name that servers' certificates must bear. By default the host that is dialled. */
  readonly servername?: string;
}

export interface Credentials {
  readonly secret?: string | undefined;
  readonly tls?: TlsCertificates | undefined;
}

export interface Security {
  readonly server: TlsOptions;
  readonly client: ConnectionOptions;
}

const IDENTITY = 'postloop';

export function securityFor({ secret, tls }: Credentials): Security {
  const common = { minVersion: 'TLSv1.3', rejectUnauthorized: true } as const;
  if (tls) {
    // Given an empty string for `ca`, Node would trust every public authority.
    const client = { ...tls, ...common, ca: [tls.ca].flat() };
    try {
      process.getBuiltinModule('node:tls').createSecureContext(client);
    } catch (error) {
      throw invalid(`The option 'tls' cannot be used: ${(error as Error).message}`);
    }
    return { server: { ...client, requestCert: true }, client };
  }
  const psk = createHmac('sha256', secret ?? defaultSecret())
    .update(IDENTITY)
    .digest();
  // OpenSSL ties a key from a callback to SHA-256.
  const ciphers = 'TLS_AES_128_GCM_SHA256';
  return {
    server: { ...common, ciphers, pskCallback: () => psk },
    client: {
      ...common,
      ciphers,
      pskCallback: () => ({ psk, identity: IDENTITY }),
      // A server that proves the secret has no name to check. Trusting no authority shuts out one with a certificate.
      checkServerIdentity: () => undefined,
      ca: [],
    },
  };
}
