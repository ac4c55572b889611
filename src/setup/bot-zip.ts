import { crc32 } from 'node:zlib';

/** 1 January 1980, the format's first day, so that the same files always give the same bytes. */
const DOS_DATE = 0x21;

/** Little-endian fields, each a width in bytes and a value. */
function fields(...values: [2 | 4, number][]): Buffer {
  return Buffer.concat(
    values.map(([width, value]) => {
      const field = Buffer.alloc(width);
      field.writeUIntLE(value, 0, width);
      return field;
    }),
  );
}

/** A ZIP archive of a few small files with ASCII names, stored as they are. */
export function zip(files: Record<string, Buffer>): Buffer {
  let entries = Buffer.alloc(0);
  let directory = Buffer.alloc(0);
  for (const [name, data] of Object.entries(files)) {
    const stored = fields([2, 20], [2, 0], [2, 0], [2, 0], [2, DOS_DATE]);
    const sizes = fields([4, crc32(data)], [4, data.length], [4, data.length], [2, name.length], [2, 0]);
    const place = fields([2, 0], [2, 0], [2, 0], [4, 0], [4, entries.length]);
    directory = Buffer.concat([directory, fields([4, 0x02014b50], [2, 20]), stored, sizes, place, Buffer.from(name)]);
    entries = Buffer.concat([entries, fields([4, 0x04034b50]), stored, sizes, Buffer.from(name), data]);
  }
  const count = Object.keys(files).length;
  const end = fields(
    [4, 0x06054b50],
    [4, 0],
    [2, count],
    [2, count],
    [4, directory.length],
    [4, entries.length],
    [2, 0],
  );
  return Buffer.concat([entries, directory, end]);
}
