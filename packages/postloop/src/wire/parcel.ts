import { decode, encode } from '../codec/codec.js';
import type { Revive } from '../codec/decoder.js';
import { contentOf, type Payload, payloadOf } from '../codec/payload.js';

/** A payload that owns its bytes. It can be kept, and can travel inside another without being decoded on the way. */
export interface Parcel {
  readonly bytes: Uint8Array;
  readonly attachments: readonly ArrayBuffer[];
}

export function parcelOf(payload: Payload): Parcel {
  return { bytes: new Uint8Array(contentOf(payload)), attachments: payload.attachments };
}

export function pack(value: unknown, root?: string, limit?: number): Parcel {
  return parcelOf(encode(value, root, limit));
}

export function unpack({ bytes, attachments }: Parcel, revive: Revive): unknown {
  return decode(payloadOf(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), attachments), revive);
}

/** Decodes one of postloop's own notes, which hold no refs. */
export function decodeNote<Note>(payload: Payload): Note {
  return decode(payload, () => undefined) as Note;
}
