import type { Caller } from '../caller/caller.js';
import { RpcEndpointRef } from '../caller/ref.js';
import { PORTABLE } from '../codec/encoder.js';
import { checkOptions, checkValue, DURATION, type Rule, type Rules, TEXT } from '../options.js';
import { type Source, SPAWN_RULES, type SpawnOptions } from '../station/spawn-request.js';
import { type Site, siteNamed } from '../wire/endpoint-id.js';
import { pack } from '../wire/parcel.js';
import { KEYED, type Kind, nameClass } from './kind.js';

/** The options of `keyed`, apart from `args`. */
export interface KeyedOptions extends Pick<SpawnOptions, 'loop' | 'concurrency' | 'startTimeout'> {
  /** What the whole cluster calls these actors. By default the name under which the class is exported. */
  readonly name?: string;
  /** How long an actor lives on after its last message. 10 minutes by default; `Infinity` for no limit. */
  readonly idleTimeout?: number;
}

export type AnyKeyedOptions = KeyedOptions & { readonly args?: readonly unknown[] };

/** A class whose constructor takes a key, and then `Args`. */
export interface KeyedClass<T, Args extends unknown[]> {
  new (key: string, ...args: Args): T;
  readonly module: string | URL;
}

const KEY: Rule = [(key) => typeof key === 'string', 'a string'];
const RULES: Rules<AnyKeyedOptions> = {
  name: [(name) => TEXT[0](name) && !/[/\p{Cs}]/u.test(name as string), "a non-empty string without '/'"],
  args: SPAWN_RULES.args,
  idleTimeout: DURATION,
  loop: SPAWN_RULES.loop,
  concurrency: SPAWN_RULES.concurrency,
  startTimeout: SPAWN_RULES.startTimeout,
};

/** A new ref costs a fair part of a call, so this many are kept for `get` to return again. */
const KEPT_REFS = 1024;

/** One actor for each key, somewhere in a cluster. It can travel inside any message. */
export class Keyed<T = unknown> {
  readonly #caller: Caller;
  readonly #site: Site;
  readonly #refs = new Map<string, RpcEndpointRef<T>>();

  /** @internal */
  constructor(
    caller: Caller,
    siteKey: string,
    /** What the whole cluster calls these actors. */
    readonly name: string,
  ) {
    this.#caller = caller;
    this.#site = siteNamed(siteKey);
  }

  /** A ref to the one live actor for `key`, which its first message starts. The ref outlives stops and moves. */
  get(key: string): RpcEndpointRef<T> {
    let ref = this.#refs.get(key);
    if (ref) return ref;
    checkValue('A key', key, KEY);
    ref = new RpcEndpointRef(this.#caller, { site: this.#site, name: `${KEYED}${this.name}/${key}`, durable: false });
    if (this.#refs.size === KEPT_REFS) this.#refs.clear();
    this.#refs.set(key, ref);
    return ref;
  }

  /** @internal */
  [PORTABLE](): unknown {
    return ['keyed', this.#site.key, this.name];
  }
}

/** `declare` tells the cluster of the kind, and resolves to the site key that its refs bear. */
export async function declareKeyed(
  caller: Caller,
  declare: (kind: Kind) => Promise<string>,
  source: Source,
  given: AnyKeyedOptions,
): Promise<Keyed> {
  const { name: givenName, ...options } = checkOptions('keyed', given, RULES);
  const args = pack(options.args ?? [], 'args', caller.settings.site.maxMessageSize);
  const recipe = Object.keys(options).length > 0 ? { ...options, args } : undefined;
  const named = await nameClass(source);
  const name = givenName ?? named.export;
  checkValue("A keyed class's name", name, RULES.name);
  return new Keyed(caller, await declare({ ...named, name, recipe }), name);
}
