import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { RpcEnv } from 'postloop';
import { Reader, Writer, type Note } from './database.js';

const MAX_BODY = 1024 * 1024;
const file = resolve(process.env.INIT_CWD ?? '', process.argv[2] ?? 'notes.db');

await using env = await RpcEnv.create();
const writer = await env.spawn(Writer, { args: [file], loop: 'dedicated', restart: true });
const readers = await env.spawnPool(Reader, { args: [file], size: 2 });
// Slow queries have a thread of their own, so that a quick one never queues behind them.
const reporter = await env.spawn(Reader, { args: [file], loop: 'dedicated', restart: true });

async function handle(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const reply = (status: number, body: unknown): unknown =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);
  const route = `${request.method} ${request.url}`;
  if (route === 'POST /notes') {
    const length = Number(request.headers['content-length']);
    if (!(length <= MAX_BODY)) return reply(413, { error: `Send a Content-Length of at most ${MAX_BODY}` });
    const body = await buffer(request);
    if (!isUtf8(body) || body.includes(0)) return reply(400, { error: 'Send UTF-8 text, one note a line' });
    return reply(201, await writer.ask.add(new TextDecoder().decode(body).match(/[^\r\n]+/g) ?? []));
  }
  if (route === 'GET /notes') {
    response.setHeader('content-type', 'application/x-ndjson');
    return pipeline(asLines(readers.stream.all()), response);
  }
  if (route === 'GET /most-quoted') return reply(200, await reporter.ask.mostQuoted());
  const id = /^GET \/notes\/(\d+)$/.exec(route)?.[1];
  const note = id && (await readers.ask.get(Number(id)));
  return note ? reply(200, note) : reply(404, { error: `Nothing at ${route}` });
}

async function* asLines(notes: AsyncIterable<Note>): AsyncGenerator<string> {
  for await (const note of notes) yield `${JSON.stringify(note)}\n`;
}

const server = createServer((request, response) => {
  // Without this, a client that keeps its connection busy would keep a closing server open.
  if (!server.listening) response.setHeader('connection', 'close');
  handle(request, response).catch((error: Error) => {
    if (!response.headersSent) response.writeHead(500).end(`${error.message}\n`);
  });
});
await once(server.listen(Number(process.env.PORT ?? 8080), '127.0.0.1'), 'listening');
const stopped = new Promise((stop) => process.on('SIGINT', stop).on('SIGTERM', stop));
console.log(`Serving ${file} at http://127.0.0.1:${(server.address() as AddressInfo).port}`);

// Requests under way get 10 s to finish. Then `await using` drains the actors, which close their connections.
await stopped;
setTimeout(() => server.closeAllConnections(), 10_000).unref();
await once(server.close(), 'close');
