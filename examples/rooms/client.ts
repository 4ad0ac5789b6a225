// Usage: client.ts <room> <name> [port]. Says each line that is typed.
import { createInterface } from 'node:readline';
import { WebSocket } from 'ws';
import type { Line } from './room.js';

const [room = 'lobby', name = 'someone', port = '8080'] = process.argv.slice(2);
const socket = new WebSocket(`ws://127.0.0.1:${port}/${room}?name=${encodeURIComponent(name)}`);

socket.on('message', (data) => {
  const { history, line, unconfirmed } = JSON.parse(String(data)) as {
    history?: Line[];
    line?: Line;
    unconfirmed?: string;
  };
  for (const { from, text } of history ?? (line ? [line] : [])) console.log(`${from}: ${text}`);
  if (unconfirmed !== undefined) console.error(`This may not have arrived: ${unconfirmed}`);
});
socket.on('open', () => createInterface(process.stdin).on('line', (text) => socket.send(text)));
socket.on('close', () => process.exit());
