import { Actor, type RpcEndpointRef } from 'postloop';
import type { Store } from './actors.js';
import { typeOf } from './same.js';

interface Adder {
  add(n: number): number;
}

declare const store: RpcEndpointRef<Store>;
declare const adder: RpcEndpointRef<Adder>;
declare const picked: RpcEndpointRef<Pick<Store, 'load'>>;

typeOf(adder.ask.add(1)).is<Promise<number>>();
typeOf(picked.ask.load('k')).is<Promise<{ key: string }>>();
// @ts-expect-error It was not picked.
void picked.ask.add(1);

store satisfies RpcEndpointRef<Adder>;
store satisfies RpcEndpointRef<Pick<Store, 'load'>>;
store satisfies RpcEndpointRef;
// @ts-expect-error A ref cannot be widened,
adder satisfies RpcEndpointRef<Store>;
// @ts-expect-error nor given another signature.
store satisfies RpcEndpointRef<{ add(n: number): string }>;

export class Driver extends Actor {
  register(executor: RpcEndpointRef<Adder>) {
    executor.send.add(1);
  }
}

export class Executor extends Actor implements Adder {
  constructor(private readonly driver: RpcEndpointRef<Pick<Driver, 'register'>>) {
    super();
  }

  override onStart() {
    this.driver.send.register(this.self);
  }

  add(n: number) {
    return n;
  }
}
