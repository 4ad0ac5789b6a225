import { RpcError, type RpcErrorCode } from '../rpc-error.js';

export enum Exit {
  Ok = 0,
  Failed = 1,
  Usage = 2,
  Unreachable = 3,
  Refused = 4,
  NotFound = 5,
  TimedOut = 6,
  Partial = 7,
}

export const EXIT_HELP = `
Exit codes:
  0  success                     4  the secret or certificate was refused
  1  the handler threw, or       5  no such endpoint or method
     another failure             6  timed out
  2  bad usage                   7  some nodes did not answer
  3  the target is unreachable`;

/** What these codes mean when the command's own request was refused. A handler may throw any of them too. */
const REFUSALS: Partial<Record<RpcErrorCode, Exit>> = {
  RPC_INVALID_ARGUMENT: Exit.Usage,
  RPC_AUTH: Exit.Refused,
  RPC_ENV_STOPPED: Exit.Unreachable,
  RPC_ENDPOINT_NOT_FOUND: Exit.NotFound,
  RPC_ENDPOINT_STOPPED: Exit.NotFound,
  RPC_UNKNOWN_METHOD: Exit.NotFound,
};

export function exitFor(error: unknown): Exit {
  if (!(error instanceof RpcError)) return Exit.Failed;
  if (error.code === 'RPC_TIMEOUT') return Exit.TimedOut;
  if (error.code === 'RPC_CONNECTION') return Exit.Unreachable;
  return (error.outcome === 'not-run' && REFUSALS[error.code]) || Exit.Failed;
}
