import { Problem } from '../runtime/problem.ts';
import { count } from '../runtime/words.ts';
import { type Proposal, proposalShape, requestShape } from './draft.ts';
import { checked, parseJson, readText } from './text-file.ts';

/** What to say, a ready draft, or a draft with the words that it was made from. */
export type Input = { request: string; proposal?: undefined } | { request?: string; proposal: Proposal };

export interface InputOptions {
  to?: string;
  message?: string;
  reason?: string;
  file?: string;
}

const USAGE = 'Give a request such as "remind Alice that …", or a draft with --to, --message and --reason.';

const requestFrom = (text: string): string => checked(text, requestShape, 'The request');

export async function readInput(words: string[], options: InputOptions, signal: AbortSignal): Promise<Input> {
  const { to, message, reason, file } = options;
  const hasParts = [to, message, reason].some((part) => part !== undefined);
  const dash = words.join() === '-' && message === undefined && file === undefined;
  if (words.length && !dash && (hasParts || words.join() === '-')) {
    throw new Problem(
      `The command has ${count(words.length, 'word')} outside any option.`,
      'Put quotes round a value of several words.',
    );
  }
  if (file !== undefined && message !== undefined) throw new Problem('--message and --file both give the message.');
  const request = words.length && !dash ? requestFrom(words.join(' ')) : undefined;
  if (request && !hasParts && file === undefined) return { request };

  const piped = dash || message === '-' || (message === undefined && !request && !process.stdin.isTTY);
  const path = file ?? (piped ? '-' : undefined);
  const content = path === undefined ? undefined : await readText(path, signal);
  if (hasParts) {
    return { request, proposal: checked({ to, message: content ?? message, reason }, proposalShape, 'The draft') };
  }
  if (!content?.trim()) throw new Problem('There is nothing to send.', USAGE);
  if (!content.trimStart().startsWith('{')) {
    if (dash) return { request: requestFrom(content) };
    throw new Problem('The draft is not a JSON object.', 'If it is the message alone, add --to and --reason.');
  }
  const whole = parseJson(content, proposalShape.extend({ request: requestShape.optional() }), 'The draft');
  return { request: request ?? whole.request, proposal: whole };
}
