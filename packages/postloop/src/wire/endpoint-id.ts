import { invalid } from '../options.js';
import { RpcAddress, SCHEME } from '../rpc-address.js';

const CLIENT_SCHEME = 'postloop-client://';

/** Starts the names of postloop's own endpoints, which cannot be stopped and do not keep a process alive. */
export const BUILT_IN = '$postloop.';
/** The endpoint in every env that looks names up and reports what becomes of them. */
export const VERIFIER = `${BUILT_IN}verifier`;

export interface Limits {
  readonly maxQueuedBytes: number;
  readonly maxMessageSize: number;
}

/** An env as others know it. Plain data, so that a ref carries all that is needed to reach its owner. */
export interface Site extends Limits {
  /** The same for a server that restarts at its address, and for no other env. */
  readonly key: string;
  /** An `RpcAddress` as text. Absent in client mode. */
  readonly address: string | undefined;
  /** Whether a successor takes over the address when this env's process dies. */
  readonly replaceable: boolean;
}

export interface EndpointId {
  readonly site: Site;
  readonly name: string;
  /** Whether it comes back with its site's successor, so that messages should wait for that. */
  readonly durable: boolean;
}

export function isBuiltIn(name: string): boolean {
  return name.startsWith(BUILT_IN);
}

export function isSite(value: unknown): value is Site {
  const { key, address, maxQueuedBytes, maxMessageSize } = Object(value) as Site;
  const isLimit = (limit: unknown): boolean => typeof limit === 'number' && limit > 0;
  const isAddress = address === undefined || typeof address === 'string';
  return typeof key === 'string' && isAddress && isLimit(maxQueuedBytes) && isLimit(maxMessageSize);
}

/** A site of which only the key is known. */
export function siteNamed(key: string, address?: string): Site {
  return { key, address, replaceable: false, maxQueuedBytes: Infinity, maxMessageSize: Infinity };
}

/** Whichever env answers at `address`. */
export function siteAt(address: RpcAddress | string): Site {
  return siteNamed(`at ${address}`, String(address));
}

export function verifierOf(site: Site): EndpointId {
  return { site, name: VERIFIER, durable: site.replaceable };
}

export function addressOf({ address }: { address?: string | undefined }): RpcAddress | undefined {
  return address === undefined ? undefined : RpcAddress.parse(address);
}

export function uriOf({ site, name }: Omit<EndpointId, 'durable'>): string {
  // A lone surrogate has no UTF-8 form, so it gets an escape of its own.
  const escaped = name.replace(/(\p{Cs})|\P{Cs}+/gu, (text, lone) =>
    lone ? `%u${text.charCodeAt(0).toString(16)}` : encodeURIComponent(text),
  );
  return site.address ? `${SCHEME}${escaped}@${site.address}` : `${CLIENT_SCHEME}${escaped}@${site.key}`;
}

export function parseUri(uri: string): EndpointId {
  try {
    const [, scheme, escaped, place] = /^(postloop(?:-client)?:\/\/)([^@/?#]*)@([^@/?#]+)$/.exec(uri)!;
    const name = escaped!.replace(/%u(\p{AHex}{4})|(?:(?!%u).)+/gsu, (text, lone?: string) =>
      lone ? String.fromCharCode(parseInt(lone, 16)) : decodeURIComponent(text),
    );
    return { site: scheme === SCHEME ? siteAt(RpcAddress.parse(place!)) : siteNamed(place!), name, durable: false };
  } catch {
    throw invalid(`Invalid postloop URL: ${uri} (an endpoint's reads ${SCHEME}name@host:port)`);
  }
}
