interface Abortable {
  abort(reason: unknown): void;
}

/** However many calls share a signal, it has one listener, and none once the last of them has ended. */
const observers = new WeakMap<AbortSignal, Set<Abortable>>();

function abortAll(this: AbortSignal): void {
  for (const call of observers.get(this) ?? []) call.abort(this.reason);
}

export function observeSignal(signal: AbortSignal, call: Abortable): void {
  let calls = observers.get(signal);
  if (!calls) observers.set(signal, (calls = new Set()));
  if (calls.size === 0) signal.addEventListener('abort', abortAll);
  calls.add(call);
}

export function ignoreSignal(signal: AbortSignal, call: Abortable): void {
  const calls = observers.get(signal)!;
  calls.delete(call);
  if (calls.size === 0) signal.removeEventListener('abort', abortAll);
}
