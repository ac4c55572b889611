import { createReadStream, readFile } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { examine, isDotenv, KEY_STORE, mayHoldSecrets } from './formats.ts';
import type { FoundSecret } from './values.ts';

export type Learn = (finding: FoundSecret) => void;

/** Small enough to be judged in a few milliseconds. */
const PIECE = 8192;
/** A setting may span lines, so each piece starts with the end of the last. */
const OVERLAP = 400;
/** A table of accounts has no end of values, and each one costs memory. */
const MAX_VALUES = 5000;

/** Quicker than that of fs/promises. */
const readWhole = promisify(readFile);

/** For a file that was read as UTF-8. Without a byte order mark and zero bytes, UTF-16 can be searched too. */
export const searchableText = (content: string): string => content.replace(/^[\uFEFF\uFFFD]+|\0/g, '');

/** Whether a text, as the content of the file `name`, holds a secret. */
export function textHoldsSecret(name: string, content: string, learn: Learn): Promise<boolean> {
  const text = searchableText(content);
  async function* pieces(): AsyncGenerator<string> {
    for (let start = 0; start < text.length; start += PIECE) yield await setImmediate(text.slice(start, start + PIECE));
  }
  return holdsSecret(name, pieces(), learn);
}

/** The same for the file at `path`. Rejects if it cannot be read. */
export function fileHoldsSecret(name: string, path: string, size: number, learn: Learn): Promise<boolean> {
  async function* pieces(): AsyncGenerator<string> {
    let decoder: InstanceType<typeof TextDecoder> | undefined;
    // Most files are one piece, and a stream costs several times what reading that does.
    const source = size < PIECE ? [await readWhole(path)] : createReadStream(path, { highWaterMark: PIECE });
    for await (const bytes of source as AsyncIterable<Buffer>) {
      if (!decoder && isBinary(bytes) && !isDotenv(name)) return;
      // PowerShell writes UTF-16, and its `>>` appends it to a UTF-8 file with no byte order mark.
      decoder ??= new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8');
      yield decoder.decode(bytes, { stream: true }).replaceAll('\0', '');
    }
  }
  return holdsSecret(name, pieces(), learn);
}

/** Reads only the file's start. */
export async function isBinaryFile(path: string): Promise<boolean> {
  return isBinary(await buffer(createReadStream(path, { end: PIECE })));
}

/** UTF-16 has zero bytes too, but not three in a row. */
const isBinary = (bytes: Buffer): boolean => bytes.includes('\0\0\0');

async function holdsSecret(name: string, pieces: AsyncIterable<string>, learn: Learn): Promise<boolean> {
  if (KEY_STORE.test(name)) return true;
  if (!mayHoldSecrets(name)) return false;
  let head: string | undefined;
  let secret = false;
  let values = 0;
  for await (const text of windows(pieces)) {
    head ??= text;
    const verdict = examine(name, text, head);
    secret ||= verdict.secret;
    for (const finding of verdict.findings) learn(finding);
    values += verdict.findings.length;
    if (values > MAX_VALUES && !isDotenv(name)) break;
  }
  return secret;
}

/** Cuts at line ends, or in minified data at commas, so that no setting is judged by half. */
async function* windows(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  let text = '';
  for await (const piece of pieces) {
    if (text.length >= PIECE) {
      const separator = ['\n', ',', ' '].find((one) => text.includes(one, text.length / 2));
      const end = separator ? text.lastIndexOf(separator) + 1 : text.length;
      yield text.slice(0, end);
      text = text.slice(separator ? text.indexOf(separator, end - OVERLAP) + 1 : end - OVERLAP);
    }
    text += piece;
  }
  yield text;
}
