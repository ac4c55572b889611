import { crc32, deflateSync } from 'node:zlib';

const PNG_MARK = Buffer.from('89504e470d0a1a0a', 'hex');

/** How far a point of the unit square lies inside a speech bubble with three dots. Negative outside. */
function depth(x: number, y: number): number {
  const body = 0.16 - Math.hypot(Math.max(Math.abs(x - 0.5) - 0.3, 0), Math.max(Math.abs(y - 0.42) - 0.16, 0));
  const tail = Math.min(x - 0.24, y - 0.6, (1.2 - x - y) / Math.SQRT2);
  const dots = [0.28, 0.5, 0.72].map((centre) => Math.hypot(x - centre, y - 0.42) - 0.07);
  return Math.min(Math.max(body, tail), ...dots);
}

/** A white speech bubble as a square PNG: with a margin on `background`, or else filling a transparent one. */
export function icon(size: number, background?: string): Buffer {
  const behind = background && Buffer.from(background.slice(1), 'hex');
  const extent = behind ? size * 0.6 : size;
  const unit = (pixel: number): number => (pixel + 0.5 - size / 2) / extent + 0.5;
  // Each row starts with the number of its filter: none.
  const stride = 1 + 4 * size;
  const rows = Buffer.alloc(stride * size);
  for (let y = 0; y < size; y++) {
    for (let x = 0; x < size; x++) {
      const white = Math.min(1, Math.max(0, depth(unit(x), unit(y)) * extent + 0.5));
      const colour = behind ? [...behind].map((value) => value + (255 - value) * white) : [255, 255, 255];
      rows.set([...colour, behind ? 255 : 255 * white], y * stride + 1 + 4 * x);
    }
  }
  const header = Buffer.concat([uint32(size), uint32(size), Buffer.from([8, 6, 0, 0, 0])]);
  return Buffer.concat([PNG_MARK, chunk('IHDR', header), chunk('IDAT', deflateSync(rows)), chunk('IEND', Buffer.of())]);
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function chunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([uint32(data.length), body, uint32(crc32(body))]);
}
