import { loadClass } from '../loader/load.js';
import { locate } from '../loader/locate.js';
import { checkValue, TEXT } from '../options.js';
import type { Source, SpawnOptions } from '../station/spawn-request.js';
import type { Parcel } from '../wire/parcel.js';

/** Starts the name of every endpoint that belongs to a cluster, not to one of its nodes. */
export const KEYED = '$keyed/';
/** Starts the name of one that has no key: it is a kind and a shard all by itself. */
export const SINGLE = `${KEYED}/`;

/** A file's URL, and the name under which that file exports a class. */
export interface ClassExport {
  readonly module: string;
  readonly export: string;
}

/** A class, by a name that is the same in every process and every build. */
export interface NamedClass {
  readonly export: string;
  /** Absent wherever the name has come from a peer. */
  readonly location?: ClassExport;
}

/** How to build the actors of a kind. */
export interface Recipe extends SpawnOptions {
  readonly args: Parcel;
  readonly idleTimeout?: number;
}

/** What `keyed` declares to the whole cluster. Plain data. */
export interface Kind extends NamedClass {
  readonly name: string;
  /** Absent if the declaration had no options, and so agrees with any other. */
  readonly recipe?: Recipe | undefined;
}

/** A minifier renames the exports of a chunk that it has split off, so a class's own `exportName` comes first. */
export async function nameClass(source: Source): Promise<Required<NamedClass>> {
  const location = locate(source);
  const name = typeof location.export === 'string' ? location.export : (await loadClass(location)).exportName;
  const stated: unknown = Object.getOwnPropertyDescriptor(source, 'exportName')?.value ?? name;
  checkValue("A class's exportName", stated, TEXT);
  return { export: stated as string, location: { module: location.module, export: name } };
}

export function isSingle(name: string): boolean {
  return name.startsWith(SINGLE);
}

/** The kind and the key that an endpoint's name stands for. */
export function parseName(name: string): { kind: string; key?: string } {
  if (isSingle(name)) return { kind: name };
  const [kind = ''] = name.slice(KEYED.length).split('/', 1);
  return { kind, key: name.slice(KEYED.length + kind.length + 1) };
}
