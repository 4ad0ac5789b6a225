/** Indices into the control words, each on a cache line of its own. */
const enum Word {
  /** Where the next record will be written. It and `Tail` only grow, and wrap as int32. */
  Head = 0,
  /** Where the next record will be read. */
  Tail = 16,
  /** 1 while the reader wants to be told of the next record. */
  Asleep = 32,
  Count = 48,
}

const CAPACITY = 512 * 1024;
const LARGEST_RECORD = CAPACITY / 4;
/** A record's stamp, where its bytes start, and where they end. Records start at multiples of this. */
const HEADER = 16;

/**
 * A queue of byte records in shared memory, from one thread to one other. A record that starts near the end runs on
 * into spare room instead of wrapping, so each is copied in one go.
 */
export class Ring {
  private readonly control: Int32Array;
  private readonly words: Int32Array;
  private readonly bytes: Buffer;
  /** The writer's own head and the last tail that it saw, or the reader's own tail and the last head that it saw. */
  private head = 0;
  private tail = 0;

  static allocate(): SharedArrayBuffer {
    const memory = new SharedArrayBuffer(4 * Word.Count + CAPACITY + LARGEST_RECORD);
    new Int32Array(memory)[Word.Asleep] = 1;
    return memory;
  }

  constructor(memory: SharedArrayBuffer) {
    this.control = new Int32Array(memory, 0, Word.Count);
    this.words = new Int32Array(memory, 4 * Word.Count);
    this.bytes = Buffer.from(memory, 4 * Word.Count);
  }

  /** Returns false, having written nothing, if there is no room. */
  write(record: Buffer, stamp: number): boolean {
    // V8 copies shared memory a byte at a time unless source and target are aligned alike.
    const skew = record.byteOffset & 7;
    const size = sizeOf(skew + record.length);
    if (size > LARGEST_RECORD) return false;
    if (((this.head - this.tail) | 0) + size > CAPACITY) this.tail = Atomics.load(this.control, Word.Tail);
    if (((this.head - this.tail) | 0) + size > CAPACITY) return false;
    const offset = this.head & (CAPACITY - 1);
    this.words[offset >> 2] = stamp;
    this.words[(offset >> 2) + 1] = skew;
    this.words[(offset >> 2) + 2] = skew + record.length;
    this.bytes.set(record, offset + HEADER + skew);
    Atomics.store(this.control, Word.Head, (this.head = (this.head + size) | 0));
    return true;
  }

  /** For the writer: whether the reader must be woken. It says so once for each sleep. */
  needsWaking(): boolean {
    return Atomics.load(this.control, Word.Asleep) === 1 && Atomics.exchange(this.control, Word.Asleep, 0) === 1;
  }

  /** For the reader: takes in what has been written by now, and returns whether there is a record to read. */
  refresh(): boolean {
    return (this.head = Atomics.load(this.control, Word.Head)) !== this.tail;
  }

  /** The stamp of the next record, as of the last `refresh`. */
  get nextStamp(): number | undefined {
    return this.head === this.tail ? undefined : this.words[(this.tail & (CAPACITY - 1)) >> 2];
  }

  /** A copy of the next record. */
  read(): Buffer {
    const offset = this.tail & (CAPACITY - 1);
    const skew = this.words[(offset >> 2) + 1]!;
    const record = Buffer.allocUnsafe(this.words[(offset >> 2) + 2]!);
    this.bytes.copy(record, 0, offset + HEADER, offset + HEADER + record.length);
    Atomics.store(this.control, Word.Tail, (this.tail = (this.tail + sizeOf(record.length)) | 0));
    return skew === 0 ? record : record.subarray(skew);
  }

  /** Asks to be woken, and returns false if a record came before the writer could see that. */
  sleep(): boolean {
    Atomics.store(this.control, Word.Asleep, 1);
    return !this.refresh();
  }
}

function sizeOf(length: number): number {
  return HEADER + ((length + HEADER - 1) & -HEADER);
}
