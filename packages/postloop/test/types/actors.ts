/* eslint-disable @typescript-eslint/no-explicit-any */
import { Actor, type RpcEndpointRef } from 'postloop';
import { typeOf } from './same.js';

export class Store extends Actor {
  // No `override`, although noImplicitOverride is on.
  static readonly module = __filename;
  size = 0;

  constructor(
    readonly label: string,
    private readonly limit = 10,
  ) {
    super();
  }

  override async onStart() {}

  add(n: number, note?: string) {
    return note ? n : this.limit;
  }

  async load(key: string) {
    return { key };
  }

  async same<T>(value: T): Promise<T> {
    return value;
  }

  loose(): any {
    return 1;
  }

  fail(): never {
    throw new Error('always');
  }

  maybeLater(): number | Promise<number> {
    return 1;
  }

  deferred() {
    return this.context.defer(Promise.resolve('later'));
  }

  async *lines(count: number) {
    yield String(count);
  }

  // None of these three says what it returns, and they call each other.
  a() {
    this.self.send.b();
    return 1;
  }

  b() {
    this.self.send.a();
    this.self.send.b();
    return 'b';
  }

  async c() {
    return (await this.self.ask.add(1)) + 1;
  }

  me() {
    return this.self;
  }

  wrong() {
    // @ts-expect-error No such method.
    this.self.send.missing();
    // @ts-expect-error Wrong argument.
    this.self.send.add('1');
  }

  _hidden() {}

  protected guarded() {}
}

declare const store: RpcEndpointRef<Store>;

typeOf(store.ask.add(1)).is<Promise<number>>();
typeOf(store.ask.load('k')).is<Promise<{ key: string }>>();
typeOf(store.ask.same(new Date())).is<Promise<Date>>();
typeOf(store.ask.loose()).is<Promise<any>>();
typeOf(store.ask.fail()).is<Promise<never>>();
typeOf(store.ask.maybeLater()).is<Promise<number>>();
typeOf(store.ask.deferred()).is<Promise<string>>();
typeOf(store.ask.b()).is<Promise<string>>();
typeOf(store.ask.c()).is<Promise<number>>();
typeOf(store.ask.me()).is<Promise<RpcEndpointRef<Store>>>();
typeOf(store.send.add).is<(n: number, note?: string) => void>();
typeOf(store.with({ timeout: 5 })).is<RpcEndpointRef<Store>>();
typeOf(store.stream.lines(1)).is<AsyncIterableIterator<string>>();

// @ts-expect-error No such method.
void store.ask.missing();
// @ts-expect-error Wrong argument.
void store.ask.add('1');
// @ts-expect-error Missing argument.
store.send.add();
// @ts-expect-error A field is no message.
void store.ask.size();
// @ts-expect-error Nor is a hook,
void store.ask.onStart();
// @ts-expect-error a name that starts with _,
void store.ask._hidden();
// @ts-expect-error or a protected method.
void store.ask.guarded();
// @ts-expect-error An actor takes no bare message.
void store.ask('hello');
// @ts-expect-error No such option.
store.with({ timeOut: 5 });
// @ts-expect-error Not a generator.
store.stream.add(1);
// @ts-expect-error Wrong argument.
store.stream.lines('1');
