import { RpcEnv, RpcError } from 'postloop';
import { PORT, type Board } from './board.js';

await using env = await RpcEnv.create();
try {
  const board = await env.setupEndpointRef<Board>(`postloop://board@127.0.0.1:${PORT}`);
  const messages = await board.ask.post(process.argv.slice(2).join(' ') || 'hello');
  console.log(messages.join('\n'));
} catch (error) {
  if (!(error instanceof RpcError) || error.code !== 'RPC_CONNECTION') throw error;
  console.error(`Is the server running? ${error.message}`);
  process.exitCode = 1;
}
