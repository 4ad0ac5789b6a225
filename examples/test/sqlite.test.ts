import { scratchFolder, startExample } from './run.js';

jest.setTimeout(120_000);

async function serve(folder = scratchFolder()) {
  const server = startExample('sqlite/server.ts', [], { INIT_CWD: folder, PORT: '0' });
  const [url] = await server.printed(/http:\S+(?=\n)/);
  return {
    ...server,
    get: (path: string) => fetch(url + path),
    post: (body: string | Uint8Array) => fetch(`${url}/notes`, { method: 'POST', body }),
    all: async () => (await (await fetch(`${url}/notes`)).text()).match(/.+/g)!.map((line) => JSON.parse(line)),
  };
}

test('rows stream in order, and a slow query holds up neither reads nor writes', async () => {
  const { get, post, all } = await serve();
  const texts = ['note', ...Array.from({ length: 6000 }, (_, i) => `note ${i} é.`)];
  await post(texts.join('\n'));
  expect(await all()).toEqual(texts.map((text, i) => ({ id: i + 1, text })));

  const report = get('/most-quoted').then((response) => response.json());
  const others = async () => {
    for (let i = 0; i < 5; i++) {
      const [id] = await (await post(`later ${i}`)).json();
      const reads = Array.from({ length: 8 }, async () => (await get(`/notes/${id}`)).json());
      expect(await Promise.all(reads)).toEqual(Array(8).fill({ id, text: `later ${i}` }));
    }
    return 'the others';
  };
  expect(await Promise.race([report, others()])).toBe('the others');
  expect(await report).toEqual([{ id: 1, text: 'note', quotes: 6000 }]);
});

test('a shutdown under load loses no acknowledged write', async () => {
  const folder = scratchFolder();
  const { child, ended, post } = await serve(folder);
  const acknowledged: unknown[] = [];
  const write = async (_: unknown, client: number) => {
    for (let i = 0; ; i++) {
      const text = `${client}/${i}`;
      const response = await post(text).catch(() => undefined);
      if (!response) return;
      expect(response.status).toBe(201);
      if (acknowledged.push({ id: (await response.json())[0], text }) === 100) child.kill('SIGTERM');
    }
  };
  await Promise.all(Array.from({ length: 8 }, write));
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
  expect(acknowledged.length).toBeGreaterThanOrEqual(100);
  expect(await (await serve(folder)).all()).toEqual(expect.arrayContaining(acknowledged));
});

test('bad requests are refused', async () => {
  const { get, post } = await serve();
  expect((await get('/notes/1')).status).toBe(404);
  expect((await post(Uint8Array.of(0xff))).status).toBe(400);
  expect((await post('x'.repeat(1024 * 1024 + 1))).status).toBe(413);
});
