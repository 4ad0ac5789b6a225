import { emitKeypressEvents, type Key } from 'node:readline';

export interface Line {
  /** Inert, and no wider than the screen. */
  readonly text: string;
  readonly style?: keyof typeof STYLES | undefined;
}

const STYLES = { bold: '\x1b[1m', dim: '\x1b[2m', red: '\x1b[31m' };
/** The alternate screen, no cursor, and no wrapping in case the terminal thinks some text wider than we do. */
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l';

/** Takes the terminal over until the process exits. Returns a function that draws a new frame. */
export function openScreen(frame: (width: number, height: number) => Line[], quit: () => void): () => void {
  const { stdin, stdout } = process;
  const hasStyles = !process.env.NO_COLOR;
  const draw = (): void => {
    const lines = frame(stdout.columns || 80, stdout.rows || 24).map(({ text, style }) =>
      style && hasStyles ? `${STYLES[style]}${text}\x1b[m` : text,
    );
    // Erasing comes before the text, since after a full line it would take the last character.
    const rows = Array.from({ length: stdout.rows || 24 }, (_, row) => `\x1b[${row + 1}H\x1b[K${lines[row] ?? ''}`);
    stdout.write(rows.join(''));
  };
  const hold = (isHeld: boolean): void => {
    if (stdin.isTTY) stdin.setRawMode(isHeld);
    stdout.write(isHeld ? ENTER : LEAVE);
    if (isHeld) draw();
  };
  const suspend = (): void => {
    hold(false);
    // As the terminal would, so that a wrapper such as npx stops too. This returns once the job is continued.
    process.kill(0, 'SIGTSTP');
    hold(true);
  };

  process.on('exit', () => hold(false));
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, quit);
  stdout.on('resize', draw);
  if (stdin.isTTY) {
    emitKeypressEvents(stdin);
    stdin.on('keypress', (_: unknown, { name, ctrl }: Key) => {
      if (name === 'q' || (ctrl && name === 'c')) quit();
      else if (ctrl && name === 'z' && process.platform !== 'win32') suspend();
    });
  }
  hold(true);
  return draw;
}
