import { createReadStream } from 'node:fs';
import { addAbortSignal, type Readable } from 'node:stream';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { checkedAs, decodeText, parseJson } from '../config/parse.ts';
import { explain, Problem } from '../runtime/problem.ts';
import { count } from '../runtime/words.ts';
import { type Proposal, proposalShape, requestShape } from './draft.ts';

/** What to say, a ready draft, or a draft with the words that it was made from. */
export type SendInput = { request: string; proposal?: undefined } | { request?: string; proposal: Proposal };

export interface InputOptions {
  to?: string;
  message?: string;
  reason?: string;
  file?: string;
}

const USAGE = 'Give a request such as "remind Alice that …", or a draft with --to, --message and --reason.';

const fileShape = proposalShape.extend({ request: requestShape.optional() });
const requestFrom = (text: string): string => checkedAs('The request', requestShape, text);

export async function readInput(words: string[], options: InputOptions, signal: AbortSignal): Promise<SendInput> {
  const { to, message, reason, file } = options;
  const hasParts = [to, message, reason].some((part) => part !== undefined);
  const dash = words.join() === '-' && message === undefined && file === undefined;
  if (words.length && !dash && (hasParts || words.join() === '-')) {
    throw new Problem(
      `The command has ${count(words.length, 'word')} outside any option.`,
      message === undefined && file === undefined
        ? 'With --to or --reason, the text goes in --message.'
        : 'Put quotes round a value of several words.',
    );
  }
  if (file !== undefined && message !== undefined) throw new Problem('--message and --file both give the message.');
  const request = words.length && !dash ? requestFrom(words.join(' ')) : undefined;
  if (request && !hasParts && file === undefined) return { request };

  const piped = dash || message === '-' || (message === undefined && !request && !process.stdin.isTTY);
  const path = file ?? (piped ? '-' : undefined);
  const content = path === undefined ? undefined : await readText(path, signal);
  if (hasParts) {
    return { request, proposal: checkedAs('The draft', proposalShape, { to, message: content ?? message, reason }) };
  }
  if (!content?.trim()) throw new Problem('There is nothing to send.', USAGE);
  if (!content.trimStart().startsWith('{')) {
    if (dash) return { request: requestFrom(content) };
    throw new Problem('The draft is not a JSON object.', 'If it is the message alone, add --to and --reason.');
  }
  const whole = checkedAs('The draft', fileShape, parseJson('The draft', content));
  return { request: request ?? whole.request, proposal: whole };
}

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
  return decodeText(name, bytes, getBOMEncoding(bytes) ?? 'utf-8');
}
