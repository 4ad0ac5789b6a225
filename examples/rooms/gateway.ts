import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import type { Cluster, RpcEndpointRef, Topic } from 'postloop';
import { type WebSocket, WebSocketServer } from 'ws';
import { type Line, Room } from './room.js';

/** Serves `ws://127.0.0.1:<port>/<room>?name=<name>` until Ctrl-C, on whichever kind of cluster it is given. */
export async function serve(cluster: Cluster, port: number): Promise<void> {
  const rooms = await cluster.keyed(Room, { idleTimeout: 60 * 60_000 });
  const server = new WebSocketServer({ host: '127.0.0.1', port, maxPayload: 4096 });
  server.on('connection', (socket, { url }) => {
    socket.on('error', () => socket.terminate());
    const address = URL.parse(url!, 'ws://rooms');
    if (!address) return socket.close(1008, 'Bad address');
    const [room, name] = [address.pathname.slice(1), address.searchParams.get('name') ?? 'someone'];
    attend(socket, name, rooms.get(room), cluster.topic<Line>(room)).catch(() => socket.close(1013, 'Try again'));
  });
  await once(server, 'listening');
  console.log(`Rooms are at ws://127.0.0.1:${(server.address() as AddressInfo).port}/<room>?name=<name>`);

  await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
  server.close();
  for (const socket of server.clients) socket.terminate();
  await cluster.shutdown();
}

async function attend(socket: WebSocket, name: string, room: RpcEndpointRef<Room>, topic: Topic<Line>): Promise<void> {
  const send = (value: object): Promise<unknown> => new Promise((sent) => socket.send(JSON.stringify(value), sent));
  const closed = new Promise((resolve) => socket.on('close', resolve));
  socket.on('message', (text) => {
    // Not reading until the room has answered keeps a fast client from filling its queue.
    socket.pause();
    room.ask
      .say(name, String(text))
      .catch(() => send({ unconfirmed: String(text) }))
      .finally(() => socket.resume());
  });

  // Subscribing comes first, so that no line falls between the history and the topic. One that is in both is skipped.
  let greeted!: (history: Line[]) => void;
  const greeting = new Promise<Line[]>((resolve) => (greeted = resolve));
  const subscription = await topic.subscribe(async (line) => {
    if (!(await greeting).some(({ id }) => id === line.id)) await send({ line });
  });
  try {
    const history = await room.ask.history();
    void send({ history });
    greeted(history);
    await closed;
  } finally {
    subscription.cancel();
  }
}
