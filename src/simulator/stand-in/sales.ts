import { crc32, deflateSync } from 'node:zlib';

const MUGS = { Jan: 120, Feb: 150, Mar: 135, Apr: 190, May: 240, Jun: 310 };
const [WIDTH, HEIGHT, SLOT, MARGIN, MUGS_PER_PIXEL] = [400, 200, 60, 20, 2];
const COLOURS = { paper: [255, 255, 255], line: [224, 224, 232], bar: [79, 82, 178] };

/** The demo shop's sales, as a table and as a bar chart. */
export function salesFiles(): Record<string, string | Buffer> {
  const rows = Object.entries(MUGS).map((row) => `${row}\n`);
  return { 'sales.csv': `month,mugs\n${rows.join('')}`, 'sales.png': png(colourAt) };
}

function colourAt(left: number, top: number): number[] {
  const [x, y] = [left - MARGIN, HEIGHT - MARGIN - top];
  const mugs = Object.values(MUGS)[Math.floor(x / SLOT)];
  if (mugs === undefined || y < 0) return COLOURS.paper;
  if (Math.abs((x % SLOT) - SLOT / 2) < 20 && y * MUGS_PER_PIXEL < mugs) return COLOURS.bar;
  return (y * MUGS_PER_PIXEL) % 100 ? COLOURS.paper : COLOURS.line;
}

function png(pixel: (left: number, top: number) => number[]): Buffer {
  const word = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  function chunk(type: string, ...data: Buffer[]): Buffer {
    const body = Buffer.concat([Buffer.from(type), ...data]);
    return Buffer.concat([word(body.length - 4), body, word(crc32(body))]);
  }
  // Each row opens with the number of its filter, and 0 is none.
  const rows = Array.from({ length: HEIGHT }, (_, top) => [
    0,
    Array.from({ length: WIDTH }, (_, left) => pixel(left, top)),
  ]);
  return Buffer.concat([
    Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'),
    chunk('IHDR', word(WIDTH), word(HEIGHT), Buffer.from([8, 2, 0, 0, 0])),
    chunk('IDAT', deflateSync(Buffer.from(rows.flat(3)))),
    chunk('IEND'),
  ]);
}
