import { RpcError } from '../rpc-error.js';
import { Decoder, type Revive } from './decoder.js';
import { Encoder } from './encoder.js';
import type { Payload } from './format.js';
import { unpack } from './message-pack.js';
import { messageOf, Refusal } from './refusal.js';

export { registerClass } from './classes.js';
export type { Revive } from './decoder.js';
export { PORTABLE } from './encoder.js';
export { NO_ATTACHMENTS, type Payload } from './format.js';
export { transfer } from './transfer.js';

/**
 * Copies a value exactly, or throws having detached nothing. The result's bytes are valid until the next call; its
 * attachments are the caller's for good. `root` names the value in errors, and `limit` bounds bytes plus attachments.
 */
export function encode(value: unknown, root = 'value', limit = Infinity): Payload {
  const encoder = new Encoder(limit);
  try {
    encoder.value(value);
    return encoder.finish();
  } catch (thrown) {
    throw Refusal.from(thrown).toError(root);
  }
}

/** The result takes over the payload's attachments, and shares nothing with its bytes. */
export function decode(payload: Payload, revive: Revive): unknown {
  try {
    const tokens = unpack(payload);
    return new Decoder(Array.isArray(tokens) ? tokens : [tokens], payload.attachments, revive).whole();
  } catch (thrown) {
    throw new RpcError('RPC_NOT_SERIALIZABLE', `A message cannot be decoded: ${messageOf(thrown)}`, 'not-run', thrown);
  }
}
