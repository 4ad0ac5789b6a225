import Database from 'libsql';
import { Actor } from 'postloop';

export interface Note {
  id: number;
  text: string;
}

/** One connection. Its calls block, which holds up only the thread that it runs on. */
abstract class Connection extends Actor {
  static readonly module = import.meta.url;
  protected readonly db: Database.Database;

  constructor(file: string) {
    super();
    this.db = new Database(file, { timeout: 5000 });
  }

  override onStop(): void {
    this.db.close();
  }
}

/** SQLite allows one writer at a time. An inbox is that queue. */
export class Writer extends Connection {
  override onStart(): void {
    this.db.exec(`
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = FULL;
      CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)`);
  }

  /** Returns the new ids once they are committed. */
  add(texts: string[]): number[] {
    const insert = this.db.prepare('INSERT INTO notes (text) VALUES (?)');
    return this.db.transaction(() => texts.map((text) => Number(insert.run(text).lastInsertRowid)))();
  }
}

export class Reader extends Connection {
  get(id: number): Note | undefined {
    return this.#select<Note>('SELECT * FROM notes WHERE id = ?', id)[0];
  }

  /** Reads in pages: a cursor left open for a slow client would show this connection's other calls old data. */
  async *all(): AsyncGenerator<Note> {
    const after = (id: number): Note[] => this.#select('SELECT * FROM notes WHERE id > ? ORDER BY id LIMIT 500', id);
    for (let page = after(0); page.length > 0; page = after(page.at(-1)!.id)) yield* page;
  }

  /** The notes that others quote most. It compares every pair, so a few thousand notes take seconds. */
  mostQuoted(): (Note & { quotes: number })[] {
    return this.#select(`
      SELECT a.id, a.text, count(*) AS quotes FROM notes a JOIN notes b ON a.id != b.id AND instr(b.text, a.text)
      GROUP BY a.id ORDER BY quotes DESC, a.id LIMIT 10`);
  }

  #select<Row>(sql: string, ...values: number[]): Row[] {
    return this.db.prepare(sql).all(values) as Row[];
  }
}
