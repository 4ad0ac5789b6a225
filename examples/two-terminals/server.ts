import { RpcEnv } from 'postloop';
import { Board, PORT } from './board.js';

// The connection is TLS. With no `secret`, both ends use the one in this user's config directory.
const env = await RpcEnv.create({ port: PORT });
const board = await env.spawn(Board, { name: 'board' });
process.on('SIGINT', () => void env.shutdown());
console.log(`Serving ${board.uri}. Start the client in another terminal; Ctrl-C stops the server.`);
