import { createHash } from 'node:crypto';

/** What a class has in common with its copy on another thread, which another compiler may have built. */
export interface Likeness {
  readonly name: string;
  /** A digest of the method names at each level of inheritance, which compilers and minifiers leave alone. */
  readonly methods: string;
  /** Only for a class whose name a minifier made up: a digest of its body, less the made-up names. */
  readonly minified?: string;
}

/** An exported class, with every name under which it is exported. */
export interface Candidate extends Likeness {
  readonly exportNames: readonly string[];
}

/** Short variable names, and the colons that come and go with `{ n: n }`. Group 1 is text to keep. */
const MADE_UP = /("[\w -]*"|(?<!\.)\.[\w$]+)|(?<![\w$])[a-z_$][\w$]{0,2}(?![\w$])|:/gi;
/** What compilers call an anonymous default export. */
const ANONYMOUS = /^(\w*_)?default(_?\d+|__)?$/;

/** A short, file-name-safe stand-in for a text. */
export function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 12);
}

export function likenessOf(Class: { readonly name: unknown; readonly prototype: unknown }): Likeness {
  const levels: string[][] = [];
  for (let level = Class.prototype; level && Object.getPrototypeOf(level); level = Object.getPrototypeOf(level)) {
    levels.push(Object.getOwnPropertyNames(level).sort());
  }
  const methods = digest(JSON.stringify(levels));
  const name = typeof Class.name === 'string' ? Class.name : '';
  const source = Function.prototype.toString.call(Class);
  // tsx drops spaces as a minifier does, but restores each name with a call that quotes it.
  if (name.length <= 3 && /^class[^{]*(?<!\s)\{/.test(source) && !source.includes(`(this,"${name}")`)) {
    return { name, methods, minified: digest(source.slice(source.indexOf('{')).replace(MADE_UP, '$1')) };
  }
  // Bundlers turn a class that mentions itself into `Name = class _Name`.
  return { name: ANONYMOUS.test(name) ? 'default' : name.replace(/^_/, ''), methods };
}

/** The candidates that could be the wanted class, by the strongest evidence that any of them has. */
export function closest<T extends Candidate>(wanted: Likeness, candidates: readonly T[]): T[] {
  const evidence: ((candidate: T) => boolean)[] = wanted.minified
    ? [
        ({ minified }) => minified === wanted.minified,
        ({ minified, name }) => !minified && name === wanted.name,
        ({ minified }) => !minified,
      ]
    : [
        ({ minified, name, exportNames }) => !minified && name === wanted.name && exportNames.includes(name),
        ({ minified, name }) => !minified && name === wanted.name,
        ({ exportNames }) => exportNames.includes(wanted.name),
        ({ minified }) => minified !== undefined,
      ];
  const alike = candidates.filter(({ methods }) => methods === wanted.methods);
  return evidence.map((holds) => alike.filter(holds)).find((found) => found.length > 0) ?? [];
}
