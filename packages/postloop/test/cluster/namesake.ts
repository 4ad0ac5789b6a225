import { Actor } from 'postloop';

/** Exported under the same name as another file's class, and listed by no node. */
export class Room extends Actor {
  static readonly module = __filename;
}

export class Stranger extends Actor {
  static readonly module = __filename;

  hello() {
    return 'hello';
  }
}

/** As a minifier leaves it. */
class t extends Actor {
  static readonly module = __filename;

  ping() {
    return 'pong';
  }
}

export { t as Lobby };
