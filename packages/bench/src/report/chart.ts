import { figure } from './markdown.js';

export interface Bar {
  label: string;
  highlighted: boolean;
  /** One for each panel. */
  values: (number | undefined)[];
}

export interface Group {
  title: string;
  bars: Bar[];
}

// Mid-tones with no background, which read on both white and near-black pages.
const INK = '#767d87';
const ACCENT = '#2f81f7';
const LABEL_WIDTH = 190;
const PANEL_WIDTH = 170;
const BAR_WIDTH = 100;
const ROW = 20;

function text(x: number, y: number, content: string, bold = false): string {
  return `<text x="${x}" y="${y}"${bold ? ' font-weight="600"' : ''}>${content}</text>`;
}

/** Panels of horizontal bars, side by side. Each panel of each group has its own linear scale from zero. */
export function barChart(title: string, panels: string[], groups: Group[]): string {
  const left = (panel: number): number => LABEL_WIDTH + panel * PANEL_WIDTH;
  const shapes: string[] = [];
  let y = 0;
  for (const { title, bars } of groups.filter((group) => group.bars.length > 0)) {
    y += ROW;
    shapes.push(text(8, y, title, true), ...panels.map((name, panel) => text(left(panel), y, name, true)));
    for (const { label, highlighted, values } of bars) {
      y += ROW;
      shapes.push(text(8, y, label));
      values.forEach((value, panel) => {
        if (value === undefined) return;
        const longest = Math.max(...bars.map((bar) => bar.values[panel] ?? 0));
        const width = Math.max(1, Math.round((value / longest) * BAR_WIDTH));
        const fill = highlighted ? `fill="${ACCENT}"` : 'opacity="0.55"';
        shapes.push(`<rect x="${left(panel)}" y="${y - 11}" width="${width}" height="13" rx="2" ${fill}/>`);
        shapes.push(text(left(panel) + width + 5, y, figure(value)));
      });
    }
    y += ROW / 2;
  }
  y += ROW;
  const size = `width="${left(panels.length)}" height="${y + 8}" viewBox="0 0 ${left(panels.length)} ${y + 8}"`;
  const style = `font-family="system-ui, sans-serif" font-size="12" fill="${INK}"`;
  const open = `<svg xmlns="http://www.w3.org/2000/svg" role="img" ${size} ${style}>`;
  return [open, `<title>${title}</title>`, ...shapes, text(8, y, title), '</svg>', ''].join('\n');
}
