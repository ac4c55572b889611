import { ourCommand } from '../../runtime/invocation.ts';
import { explain } from '../../runtime/problem.ts';
import { failedAs, TeamsError } from '../../teams/errors.ts';
import type { CheckFinding } from '../findings.ts';
import * as content from './content-probes.ts';
import * as thread from './thread-probes.ts';
import { Inconclusive, type Outcome, type Probe, Trial, type TrialSubject } from './trial.ts';

/** `cause` is a code of ours. */
export type LiveResult = Outcome | { status: 'unknown'; result: 'unknown'; cause: string };

/** In order: `delay` must be the first to need a reply, and the rest find that reply in place. */
function probesFor(asBot: boolean): Record<string, Probe> {
  const { read, post, delay, order, signature, ids, member, edits, reactions, deletion } = thread;
  const { paragraphs, formatting, cards, images, files, size } = content;
  const shared = { read, post, delay, order, signature, ids, edits, paragraphs, formatting, images, size };
  return asBot ? { ...shared, cards } : { ...shared, files, member, reactions, deletion };
}

export function livePlan({ channel, asBot }: Pick<TrialSubject, 'channel' | 'asBot'>): string {
  return [
    `This posts ${asBot ? 'as the bot' : 'under your name'} in the channel ${channel.channelId}:`,
    '  - Two threads that say they are a test.',
    `  - Six replies in the first: three short texts, a very long one, a picture and ${asBot ? 'a card' : 'a small file'}.`,
    asBot
      ? 'It edits two replies. The posts stay in the channel.'
      : "It edits two replies, reacts to one, and deletes the second thread, where it may.\nThe other posts stay, and so does the file in the channel's Files tab.",
    'Nobody is mentioned, and a running daemon ignores these posts. It takes about a minute.',
  ].join('\n');
}

export function notCovered(asBot: boolean): string {
  return asBot
    ? 'Not tested: what Teams pushes to the bot (mentions, clicks, reactions, deletions), chats, files, guests and notifications.'
    : 'Not tested: mentions, chats, guests, notifications, and how Teams throttles polling over time.';
}

/** Runs every probe, whatever became of the others. Only `finding`, which is for the terminal, may quote Teams. */
export async function* probeTenant(
  subject: TrialSubject,
): AsyncGenerator<{ result: LiveResult; finding: CheckFinding }> {
  const trial = new Trial(subject);
  const told = new Map<string, string>();
  for (const [name, probe] of Object.entries(probesFor(subject.asBot))) {
    try {
      const result = await probe(trial);
      yield { result, finding: { name, status: result.status, detail: result.meaning } };
    } catch (error) {
      const cause = error instanceof TeamsError ? error.failure : error instanceof Inconclusive ? error.code : 'error';
      const why = explain(error);
      const detail = told.has(why) ? `Could not tell, as with ${told.get(why)}.` : `Could not tell. ${why}`;
      const hint = failedAs(error, 'throttled') ? `Run ${ourCommand('doctor --live')} in a few minutes.` : undefined;
      if (!told.has(why)) told.set(why, name);
      yield {
        result: { status: 'unknown', result: 'unknown', cause },
        finding: { name, status: 'unknown', detail, hint },
      };
    }
  }
}
