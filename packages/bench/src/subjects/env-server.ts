// A listening env in its own process. It serves an echo actor, and the file named in its arguments if there is one.
import { RpcEnv } from 'postloop';
import { Echo } from './actors.js';

export interface Served {
  echo: string;
  file?: string;
}

process.on('disconnect', () => process.exit());
const path = process.argv[2];
const env = await RpcEnv.create({ port: 0 });
const echo = await env.spawn(Echo, { name: 'echo' });
process.send!({ echo: echo.uri, file: path && env.fileServer.addFile(path) } satisfies Served);
