import { plain } from './output.js';

export interface Column<Row> {
  readonly title: string;
  readonly cell: (row: Row) => unknown;
  /** Numbers line up on the right. */
  readonly isNumber?: boolean;
  /** How narrow it may be cut when room is short: in the middle, as names often differ only at the end. */
  readonly least?: number;
  /** Whether it is left out if cutting is not enough. Those on the right go first. */
  readonly isOptional?: boolean;
}

const GAP = '  ';
const WIDE =
  /\p{Emoji_Presentation}|\p{Emoji}\ufe0f|[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3ffff}]/u;
const segmenter = new Intl.Segmenter();

/** The terminal cells that inert text takes. */
function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  let width = 0;
  for (const { segment } of segmenter.segment(text)) width += WIDE.test(segment) ? 2 : 1;
  return width;
}

/** Inert text, cut to at most `width` cells, of which up to `tail` are those it ends with. */
export function clip(text: string, width: number, tail = 0): string {
  if (widthOf(text) <= width) return text;
  const segments = Array.from(segmenter.segment(text), ({ segment }) => segment);
  const end = fitting(segments.toReversed(), tail).reverse().join('');
  return `${fitting(segments, width - 1 - widthOf(end)).join('')}…${end}`;
}

function fitting(segments: string[], room: number): string[] {
  const count = segments.findIndex((segment) => (room -= widthOf(segment)) < 0);
  return segments.slice(0, count);
}

/** A line of titles and a line for each row, none wider than `room`. Every cell is made inert. */
export function table<Row>(columns: readonly Column<Row>[], rows: readonly Row[], room = Infinity): string[] {
  const laid = columns.map(({ title, cell, isNumber, least = Infinity, isOptional }) => {
    const cells = [title, ...rows.map((row) => plain(cell(row) ?? '-'))];
    const width = cells.reduce((widest, text) => Math.max(widest, widthOf(text)), 0);
    return { cells, width, least: Math.min(least, width), isNumber, isOptional };
  });
  const excess = (measure: 'width' | 'least'): number =>
    laid.reduce((sum, column) => sum + column[measure] + GAP.length, -GAP.length) - room;
  for (let last; excess('least') > 0 && (last = laid.findLastIndex(({ isOptional }) => isOptional)) >= 0;) {
    laid.splice(last, 1);
  }
  for (const column of laid) column.width = Math.min(column.width, Math.max(room, column.least));
  while (excess('width') > 0) {
    const [slackest] = laid.toSorted((a, b) => b.width - b.least - (a.width - a.least));
    if (slackest!.width === slackest!.least) break;
    slackest!.width--;
  }
  return Array.from({ length: rows.length + 1 }, (_, index) => {
    const line = laid.map(({ cells, width, isNumber }) => {
      const text = clip(cells[index]!, width, Math.floor(width / 3));
      const padding = ' '.repeat(width - widthOf(text));
      return isNumber ? padding + text : text + padding;
    });
    return clip(line.join(GAP).trimEnd(), room);
  });
}
