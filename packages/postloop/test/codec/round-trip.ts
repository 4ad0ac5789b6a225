import { decode, encode } from '../../src/codec/codec.js';
import type { Revive } from '../../src/codec/decoder.js';
import { type Payload, payloadOf, stretchOf } from '../../src/codec/payload.js';

/** A payload as a link delivers it: copied in between the bytes of other messages. */
export function delivered({ bytes, start, end, attachments }: Payload): Payload {
  const batch = Buffer.concat([Buffer.alloc(7, 0xa5), bytes.subarray(start, end), Buffer.alloc(7, 0xa5)]);
  return stretchOf(payloadOf(batch), 7, batch.length - 7, attachments);
}

export function roundTrip<T>(value: T, revive: Revive = (description) => description): T {
  return decode(delivered(encode(value)), revive) as T;
}

export function failure(action: () => unknown): Error & { code: string } {
  try {
    action();
  } catch (error) {
    return error as Error & { code: string };
  }
  throw new Error('It did not throw');
}

export function nested(depth: number, wrap: (inner: unknown) => unknown): unknown {
  let value: unknown = 0;
  for (let i = 0; i < depth; i++) value = wrap(value);
  return value;
}
