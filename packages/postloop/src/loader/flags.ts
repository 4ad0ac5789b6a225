/**
 * Flags that choose what the parent runs or how it is debugged. Preloads count: they may be the parent's own code,
 * and actor files need no TypeScript runner. A preload meant for every thread and node belongs in NODE_OPTIONS.
 */
const PARENT_ONLY =
  /^(-(e|p|pe|i|r)$|--(eval|print|interactive|input-type|entry-url|run|require|import|loader)$|--(inspect|debug-port|watch|test|env-file|snapshot-blob)|--experimental-(loader|test|default-type|(default-)?config-file))/;

/** A worker refuses to start with a flag of V8 or of the whole process, and those apply to it anyway. */
const PER_THREAD =
  /^(-C$|--(no-)?(conditions|enable-source-maps|preserve-symlinks|addons|warnings|deprecation|disable-warning|(trace|throw|pending)-(warnings|deprecation)|unhandled-rejections|dns-result-order|frozen-intrinsics|permission|allow-(fs-read|fs-write|addons|child-process|worker|wasi|net)|experimental-(permission|sqlite|websocket|eventsource|vm-modules|require-module|detect-module|import-meta-resolve|strip-types|transform-types|wasm-modules))$)/;

/** ts-node appends its own script and that script's options to `execArgv`. */
const TS_NODE_SCRIPT = /ts-node[\\/]dist[\\/](bin|child[\\/]child-entrypoint)\.js$/;

function inherited(keep: (flag: string) => boolean): string[] {
  const end = process.execArgv.findIndex((argument) => TS_NODE_SCRIPT.test(argument));
  let kept = false;
  return process.execArgv.slice(0, end < 0 ? undefined : end).filter((argument) => {
    // Anything without a dash is the value of the flag before it.
    if (argument.startsWith('-')) kept = keep(argument.split('=')[0]!.replaceAll('_', '-'));
    return kept;
  });
}

/** The `execArgv` of a worker thread. */
export function threadExecArgv(): string[] | undefined {
  return inherited((flag) => PER_THREAD.test(flag));
}

/** The `execArgv` of a forked node. */
export function nodeExecArgv(): string[] {
  return inherited((flag) => !PARENT_ONLY.test(flag));
}
