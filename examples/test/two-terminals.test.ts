import { scratchFolder, startExample } from './run.js';

test('clients reach the server with no set-up, and say so when it is gone', async () => {
  const newUser = { XDG_CONFIG_HOME: scratchFolder() };
  const server = startExample('two-terminals/server.ts', [], { ...newUser, PORT: '0' });
  const [, PORT] = await server.printed(/postloop:\/\/board@127\.0\.0\.1:(\d+)\./);
  const client = (...args: string[]) =>
    startExample('two-terminals/client.ts', args, { ...newUser, PORT: PORT! }).ended;

  expect(await client()).toEqual({ code: 0, stdout: 'hello\n', stderr: '' });
  expect(await client('good', 'morning')).toEqual({ code: 0, stdout: 'hello\ngood morning\n', stderr: '' });
  server.child.kill('SIGINT');
  expect(await server.ended).toEqual({ code: 0, stdout: expect.stringContaining('good morning'), stderr: '' });
  expect(await client()).toMatchObject({ code: 1, stderr: expect.stringContaining('Is the server running?') });
}, 60_000);
