import { isArrayBuffer } from 'node:util/types';
import { RpcError } from '../rpc-error.js';

interface Transfers {
  /** Absent until the first `transfer`, so that programs without one pay for no look-up. */
  marks?: WeakMap<object, readonly ArrayBuffer[]>;
}

// Like the registered classes, the marks are shared by every copy of this module on the thread.
const transfers = ((globalThis as Record<symbol, Transfers | undefined>)[Symbol.for('postloop.transfers')] ??= {});

/**
 * Marks an argument, a value inside one, or a return value, so that sending it detaches `buffers` and moves them
 * without a copy. A view of part of a buffer is still copied, and Node's shared Buffer pool is never detached.
 */
export function transfer<T>(value: T, buffers: readonly ArrayBuffer[]): T {
  if (typeof value !== 'object' || value === null) {
    throw new RpcError('RPC_INVALID_ARGUMENT', 'transfer needs the object that holds the bytes as its first argument');
  }
  if (!Array.isArray(buffers) || !buffers.every(isArrayBuffer)) {
    throw new RpcError('RPC_INVALID_ARGUMENT', 'transfer needs an array of ArrayBuffers, such as [view.buffer]');
  }
  (transfers.marks ??= new WeakMap()).set(value, [...buffers]);
  return value;
}

export function markedBuffers(value: object): readonly ArrayBuffer[] | undefined {
  return transfers.marks?.get(value);
}

export function unmark(value: object): void {
  transfers.marks?.delete(value);
}

/** Moves the memory to a new ArrayBuffer, or copies it if it may not be detached, as that of Node's pool may not. */
export function detach(buffer: ArrayBuffer): ArrayBuffer {
  try {
    return structuredClone(buffer, { transfer: [buffer] });
  } catch {
    return buffer.slice(0);
  }
}
