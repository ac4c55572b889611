import { Problem } from '../runtime/problem.ts';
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

export async function readInput(words: string[], options: InputOptions, signal: AbortSignal): Promise<Input> {
  const { to, message, reason, file } = options;
  const request = words.length ? checked(words.join(' '), requestShape, 'The request') : undefined;
  const hasParts = [to, message, reason].some((part) => part !== undefined);
  if (file !== undefined && message !== undefined) throw new Problem('--message and --file both give the message.');
  if (request && !hasParts && file === undefined) return { request };

  const piped = message === '-' || (message === undefined && !request && !process.stdin.isTTY);
  const path = file ?? (piped ? '-' : undefined);
  const content = path === undefined ? undefined : await readText(path, signal);
  if (hasParts) {
    return { request, proposal: checked({ to, message: content ?? message, reason }, proposalShape, 'The draft') };
  }
  if (!content?.trim()) throw new Problem('There is nothing to send.', USAGE);
  if (!content.trimStart().startsWith('{')) {
    throw new Problem('The draft is not a JSON object.', 'If it is the message alone, add --to and --reason.');
  }
  const whole = parseJson(content, proposalShape.extend({ request: requestShape.optional() }), 'The draft');
  return { request: request ?? whole.request, proposal: whole };
}
