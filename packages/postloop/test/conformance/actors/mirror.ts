import { Actor, registerClass, type RpcEndpointRef, transfer } from 'postloop';

export class Money {
  constructor(readonly cents: number) {}

  format() {
    return `$${this.cents / 100}`;
  }
}
registerClass(Money, 'conformance.Money');

export class Overdrawn extends Error {
  readonly by = new Money(250);
}
registerClass(Overdrawn, 'conformance.Overdrawn');

class Unlisted extends Error {
  override name = 'Unlisted';
  readonly status = 418;
}

export class Mirror extends Actor {
  static readonly module = __filename;
  #kept: unknown;

  echo(value: unknown) {
    return value;
  }

  forward(mirror: RpcEndpointRef<Mirror>, value: unknown) {
    return mirror.ask.echo(value);
  }

  keep(value: unknown) {
    this.#kept = value;
  }

  kept() {
    return this.#kept;
  }

  format(purse: Money[]) {
    return purse.map((money) => money.format());
  }

  /** The sizes of the buffers behind the views. */
  backing(...views: Uint8Array[]) {
    return views.map(({ buffer }) => buffer.byteLength);
  }

  give(length: number) {
    const bytes = (this.#kept = new Uint8Array(length).fill(9));
    return transfer({ bytes }, [bytes.buffer]);
  }

  keptLength() {
    return (this.#kept as Uint8Array).length;
  }

  bytes(length: number) {
    return Buffer.alloc(length);
  }

  returnFunction() {
    return { handlers: [() => {}] };
  }

  returnLocalClass() {
    class OnlyThere extends Money {}
    registerClass(OnlyThere, 'conformance.OnlyThere');
    return new OnlyThere(1);
  }

  throwWithFields() {
    const cause = new TypeError('middle', { cause: new Error('root') });
    throw Object.assign(new Error('outer', { cause }), { code: 'E_OUTER', retry() {} });
  }

  throwRegistered() {
    throw new Overdrawn('no money');
  }

  throwUnregistered() {
    throw new Unlisted('teapot');
  }

  throwValue(value: unknown) {
    throw value;
  }

  useRefs(deep: { list: [Map<string, Set<RpcEndpointRef<Mirror>>>] }) {
    return Promise.all([...deep.list[0].get('refs')!].map((ref) => ref.ask.kept()));
  }
}
