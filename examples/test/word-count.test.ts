import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { filesUnder } from '../word-count/input.js';
import { ROOT, scratchFolder, startExample } from './run.js';

jest.setTimeout(120_000);

function start(files: Record<string, string | Buffer>, args = Object.keys(files)) {
  const folder = scratchFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return startExample('word-count/main.ts', ['--executors=2', '--top=1000000', ...args], { INIT_CWD: folder });
}

function countsIn(stdout: string) {
  return new Map([...stdout.matchAll(/^ *(\d+) {2}(.+)$/gm)].map(([, count, word]) => [word, Number(count)]));
}

function plainCount(text: string) {
  const counts = new Map<string, number>();
  for (const word of text.match(/[\p{L}\p{N}_][\p{L}\p{M}\p{N}_]*(['’][\p{L}\p{M}\p{N}_]+)*/gu) ?? []) {
    const key = word.toLowerCase().normalize().replace(/’/g, "'");
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return counts;
}

test('by default it counts the repository as a single thread would', async () => {
  const { code, stdout, stderr } = await start({}).ended;
  const files = filesUnder(ROOT, ['dist', 'pnpm-lock.yaml']).filter((file) => !stderr.includes(`Skipped ${file}:`));
  expect(files).toContain(__filename);
  expect(countsIn(stdout)).toEqual(plainCount(files.map((file) => readFileSync(file, 'utf8')).join('\n')));
  expect(stderr).toMatch(/^(\d+) of \1 tasks done$/m);
  expect(code).toBe(0);
});

test('an executor killed in the middle of a long line changes nothing', async () => {
  const text = Array.from({ length: 600_000 }, (_, i) => `größe${i % 997},it's 東京${i % 13}`).join(' ');
  const job = start({ 'big.txt': text });
  const [, pid] = await job.printed(/processes (\d+),/);
  await job.printed(/tasks done/);
  process.kill(Number(pid), 'SIGKILL');
  const { code, stdout, stderr } = await job.ended;
  expect(stderr).toContain(`Executor ${pid} is gone`);
  expect(countsIn(stdout)).toEqual(plainCount(text));
  expect(code).toBe(0);
});

test('it takes any word, walks folders, and names the files that are not text', async () => {
  const { stdout, stderr } = await start(
    {
      'a b/one.txt': "\uFEFF__proto__ constructor Café cafe\u0301\r\nDon’t 'don't' Привет __proto__",
      'a b/deep/empty.txt': '',
      'a b/image.png': Buffer.from('word\0word'),
      'a b/late.txt': Buffer.from(`${'word '.repeat(300_000)}caf\xe9`, 'latin1'),
      'a b/node_modules/x.js': 'word',
    },
    ['a b'],
  ).ended;
  expect(stdout).toMatch(/^words: 8, distinct: 5, files: 2\n/);
  expect([...countsIn(stdout)].join(' ')).toBe("__proto__,2 café,2 don't,2 constructor,1 привет,1");
  expect(stderr).toMatch(/image\.png: it is binary, or not UTF-8 text/);
  expect(stderr).toMatch(/late\.txt: it is binary, or not UTF-8 text/);
});

test.each([
  [['missing.txt'], /missing\.txt does not exist/],
  [['image.png'], /Found no UTF-8 text files/],
  [['--top=many'], /--top takes a whole number/],
])('%s fails and says why', async (args, message) => {
  const { ended } = start({ 'image.png': '\0' }, args);
  expect(await ended).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
});
