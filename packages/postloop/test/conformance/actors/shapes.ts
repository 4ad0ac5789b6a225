import { Actor } from 'postloop';

class Base extends Actor {
  inherited() {
    return 'inherited';
  }
}

export class Shapes extends Base {
  static readonly module = __filename;
  field = 1;
  arrow = () => 'arrow';

  get getter() {
    throw new Error('A getter was run');
  }

  _hidden() {
    return 'hidden';
  }

  private typedPrivate() {
    return 'private';
  }

  // A ref's surface is a function, whose own members must not get in the way.
  name() {
    return 'name';
  }

  call(...args: unknown[]) {
    return args;
  }

  größe() {
    return 'größe';
  }
}
