import { RpcError } from '../rpc-error.js';

interface Registry {
  readonly prototypes: Map<string, object>;
  readonly names: WeakMap<object, string>;
}

// A thread may load this module more than once, and every copy must know the same classes.
const registry = ((globalThis as Record<symbol, Registry | undefined>)[Symbol.for('postloop.classes')] ??= {
  prototypes: new Map(),
  names: new WeakMap(),
});

/**
 * Lets instances of a class, errors included, cross as themselves. Call it on both sides, best beside the class.
 * An instance is rebuilt from its own enumerable fields, with no constructor call and so without `#private` ones.
 * The last class registered under a name is the one that arrives.
 */
export function registerClass(Class: NewableFunction, name: string): void {
  if (typeof Class !== 'function' || typeof Class.prototype !== 'object') {
    throw new RpcError('RPC_INVALID_ARGUMENT', 'registerClass needs a class as its first argument');
  }
  if (typeof name !== 'string' || name === '') {
    throw new RpcError('RPC_INVALID_ARGUMENT', 'registerClass needs a name as its second argument');
  }
  registry.prototypes.set(name, Class.prototype);
  registry.names.set(Class.prototype, name);
}

registerClass(RpcError, 'postloop.RpcError');

export function registeredPrototype(name: string): object | undefined {
  return registry.prototypes.get(name);
}

export function registeredName(prototype: object): string | undefined {
  return registry.names.get(prototype);
}

export function className(prototype: object): string {
  const Class: unknown = Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value;
  return typeof Class === 'function' && Class.prototype === prototype ? Class.name : '';
}

/** The nearest built-in class in a prototype chain. */
export interface BuiltIn {
  readonly type: string;
  readonly prototype: object | null;
}

const builtIns = new WeakMap<object, BuiltIn>();
const NO_BUILT_IN: BuiltIn = { type: 'Object', prototype: null };

export function builtInOf(prototype: object | null): BuiltIn {
  if (prototype === null) return NO_BUILT_IN;
  let builtIn = builtIns.get(prototype);
  if (builtIn === undefined) {
    const type = builtInName(prototype);
    builtIn = type === undefined ? builtInOf(Object.getPrototypeOf(prototype)) : { type, prototype };
    builtIns.set(prototype, builtIn);
  }
  return builtIn;
}

/** Each realm has its own built-in classes, so they are known by their source text. Node writes two in JavaScript. */
function builtInName(prototype: object): string | undefined {
  if (prototype === Buffer.prototype) return 'Buffer';
  if (Object.getOwnPropertyDescriptor(prototype, Symbol.toStringTag)?.value === 'DOMException') return 'DOMException';
  const name = className(prototype);
  const source = name && Function.prototype.toString.call(prototype.constructor);
  return source === `function ${name}() { [native code] }` ? name : undefined;
}
