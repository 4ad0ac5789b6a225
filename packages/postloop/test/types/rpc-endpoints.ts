import { type RpcCallContext, RpcEndpoint, type RpcEnv } from 'postloop';
import { typeOf } from './same.js';

class Length extends RpcEndpoint<string, number> {
  override receive(message: string) {
    this.self.send(message);
    // @ts-expect-error Wrong message.
    this.self.send(1);
  }

  override receiveAndReply(message: string, context: RpcCallContext<number>) {
    context.reply(message.length);
    // @ts-expect-error Wrong reply.
    context.reply(message);
  }
}

export async function use(env: RpcEnv) {
  const length = env.setupEndpoint('length', new Length());
  typeOf(length.ask('hello')).is<Promise<number>>();
  typeOf(length.send).is<(message: string) => void>();
  typeOf(await env.setupEndpointRef<Length>(env.address!, 'length')).is<typeof length>();
  // @ts-expect-error Wrong message.
  void length.ask(1);
  // @ts-expect-error Its handlers are not messages.
  void length.ask.receive('hello');
}
