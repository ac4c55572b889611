import { createReadStream } from 'node:fs';
import { addAbortSignal, type Readable } from 'node:stream';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import type * as z from 'zod';
import { explain, Problem } from '../runtime/problem.ts';

const MAX_BYTES = 1 << 20;

/** A file, or with `-` standard input, in UTF-8 or in the UTF-16 that Windows PowerShell writes. */
export async function readText(path: string, signal: AbortSignal): Promise<string> {
  const name = path === '-' ? 'Standard input' : path;
  const stream: Readable = addAbortSignal(signal, path === '-' ? process.stdin : createReadStream(path));
  let bytes = Buffer.alloc(0);
  try {
    for await (const chunk of stream) {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length > MAX_BYTES) throw new Error('it is over 1 MB');
    }
  } catch (error) {
    throw new Problem(`${name} cannot be read: ${explain(error)}.`);
  }
  const text = legacyHookDecode(bytes);
  if (text.includes('\0') || text.includes('\ufffd')) throw new Problem(`${name} is not UTF-8.`, 'Save it as UTF-8.');
  return text;
}

/** JSON as people write it, with the comments and last commas that VS Code allows. */
export function parseJson<Shape extends z.ZodType>(text: string, shape: Shape, name: string): z.output<Shape> {
  const errors: ParseError[] = [];
  const json: unknown = parse(text, errors, { allowTrailingComma: true });
  if (errors[0]) {
    const line = text.slice(0, errors[0].offset).split('\n').length;
    throw new Problem(`${name} cannot be read as JSON: ${printParseErrorCode(errors[0].error)} in line ${line}.`);
  }
  return checked(json, shape, name);
}

export function checked<Shape extends z.ZodType>(value: unknown, shape: Shape, name: string): z.output<Shape> {
  const { data, error } = shape.safeParse(value);
  if (!error) return data;
  const faults = error.issues.map(({ path, message }) => [...path, message].join(': '));
  throw new Problem(`${name} cannot be used. ${faults.join('. ')}.`);
}
