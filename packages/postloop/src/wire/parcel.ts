import { decode, encode, type Payload, type Revive } from '../codec/codec.js';

/** A payload that owns its bytes. It can be kept, and can travel inside another without being decoded on the way. */
export interface Parcel {
  readonly bytes: Uint8Array;
  readonly attachments: readonly ArrayBuffer[];
}

export function parcelOf({ bytes, start, end, attachments }: Payload): Parcel {
  return { bytes: new Uint8Array(bytes.subarray(start, end)), attachments };
}

export function pack(value: unknown, root?: string, limit?: number): Parcel {
  return parcelOf(encode(value, root, limit));
}

export function unpack({ bytes, attachments }: Parcel, revive: Revive): unknown {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return decode({ bytes: buffer, start: 0, end: bytes.length, attachments }, revive);
}

/** Decodes one of postloop's own notes, which hold no refs. */
export function decodeNote<Note>(payload: Payload): Note {
  return decode(payload, () => undefined) as Note;
}
