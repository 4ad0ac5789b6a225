import { copyBytes, type Payload, payloadOf, type Slab } from '../codec/payload.js';
import { alignedLike, Shelf } from './shelf.js';

/** Indices into the control words, each on a cache line of its own. */
const enum Word {
  /** Where the next record will be written. It and `Tail` only grow, and wrap as int32. */
  Head = 0,
  /** Where the next record will be read. */
  Tail = 16,
  Reader = 32,
  Count = 48,
}

const enum Reader {
  /** It will look at the ring by itself. */
  Awake,
  /** It waits in its event loop, which only a doorbell reaches. */
  Asleep,
  /** It waits on this word. */
  Dozing,
}

/** Offsets in a record's header. Records start at multiples of its size. */
const enum Header {
  Stamp = 0,
  Start = 4,
  End = 8,
  Size = 16,
}

const CAPACITY = 512 * 1024;
const LARGEST_RECORD = CAPACITY / 4;

const shelf = new Shelf(64 * 1024);

/**
 * A queue of byte records in shared memory, from one thread to one other. A record that starts near the end runs on
 * into spare room instead of wrapping, so each is copied in one go.
 */
export class Ring {
  private readonly control: Int32Array;
  private readonly records: Slab;
  /** The writer's own head and the last tail that it saw, or the reader's own tail and the last head that it saw. */
  private head = 0;
  private tail = 0;

  static allocate(): SharedArrayBuffer {
    const memory = new SharedArrayBuffer(4 * Word.Count + CAPACITY + LARGEST_RECORD);
    new Int32Array(memory)[Word.Reader] = Reader.Asleep;
    return memory;
  }

  constructor(memory: SharedArrayBuffer) {
    this.control = new Int32Array(memory, 0, Word.Count);
    this.records = payloadOf(Buffer.from(memory, 4 * Word.Count));
  }

  /** Returns false, having written nothing, if there is no room. */
  write(record: Payload, stamp: number): boolean {
    const offset = this.head & (CAPACITY - 1);
    const start = alignedLike(record.start, offset + Header.Size);
    const end = start + record.end - record.start;
    const size = sizeOf(offset, end);
    if (size > LARGEST_RECORD) return false;
    if (((this.head - this.tail) | 0) + size > CAPACITY) this.tail = Atomics.load(this.control, Word.Tail);
    if (((this.head - this.tail) | 0) + size > CAPACITY) return false;
    const { view } = this.records;
    view.setInt32(offset + Header.Stamp, stamp, true);
    view.setInt32(offset + Header.Start, start, true);
    view.setInt32(offset + Header.End, end, true);
    copyBytes(record, record.start, record.end, this.records, start);
    Atomics.store(this.control, Word.Head, (this.head = (this.head + size) | 0));
    return true;
  }

  /** For the writer: ends the reader's doze, or returns true if it takes a doorbell. That is once for each sleep. */
  wake(): boolean {
    if (Atomics.load(this.control, Word.Reader) === Reader.Awake) return false;
    const was = Atomics.exchange(this.control, Word.Reader, Reader.Awake);
    if (was === Reader.Dozing) Atomics.notify(this.control, Word.Reader);
    return was === Reader.Asleep;
  }

  /** Ends a doze for the sake of other input. A sleeping reader is still owed its doorbell. */
  endDoze(): void {
    Atomics.notify(this.control, Word.Reader);
  }

  /** For the reader: takes in what has been written by now, and returns whether there is a record to read. */
  refresh(): boolean {
    return (this.head = Atomics.load(this.control, Word.Head)) !== this.tail;
  }

  /** The stamp of the next record, as of the last `refresh`. */
  get nextStamp(): number | undefined {
    if (this.head === this.tail) return undefined;
    return this.records.view.getInt32((this.tail & (CAPACITY - 1)) + Header.Stamp, true);
  }

  /** A copy of the next record. */
  read(): Payload {
    const { view } = this.records;
    const offset = this.tail & (CAPACITY - 1);
    const end = view.getInt32(offset + Header.End, true);
    const record = shelf.keep(this.records, view.getInt32(offset + Header.Start, true), end);
    Atomics.store(this.control, Word.Tail, (this.tail = (this.tail + sizeOf(offset, end)) | 0));
    return record;
  }

  /** Asks for a doorbell, and returns false if a record came before the writer could see that. */
  sleep(): boolean {
    Atomics.store(this.control, Word.Reader, Reader.Asleep);
    return !this.refresh();
  }

  /** Blocks the thread until the writer wakes it, or returns false after `ms`. Then no doorbell rings before a `sleep`. */
  doze(ms: number): boolean {
    Atomics.store(this.control, Word.Reader, Reader.Dozing);
    const isWoken = this.refresh() || Atomics.wait(this.control, Word.Reader, Reader.Dozing, ms) !== 'timed-out';
    Atomics.store(this.control, Word.Reader, Reader.Awake);
    return isWoken;
  }
}

function sizeOf(offset: number, end: number): number {
  return (end - offset + Header.Size - 1) & -Header.Size;
}
