import { Actor } from 'postloop';

export class Counter extends Actor {
  static readonly module = __filename;

  constructor(private count = 0) {
    super();
  }

  add(n: number) {
    return (this.count += n);
  }
}
