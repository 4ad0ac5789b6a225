/**
 * Whether one of `callers` is awaiting the running code. V8 works that out only when it is asked, where
 * AsyncLocalStorage would slow every promise of the thread.
 */
export function isCalledFrom(...callers: { readonly name: string }[]): boolean {
  const { stackTraceLimit, prepareStackTrace } = Error;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_error, frames) => frames;
  const frames = new Error().stack as unknown as (NodeJS.CallSite & { isAsync(): boolean })[];
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  return frames.some((frame) => frame.isAsync() && callers.some(({ name }) => name === frame.getFunctionName()));
}
