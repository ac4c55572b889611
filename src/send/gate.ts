import { Problem } from '../runtime/problem.ts';
import { shorten } from '../runtime/words.ts';
import { cleanText, type Draft, type Mask, type Proposal, prepare, proposalShape } from './draft.ts';
import type { Input } from './input.ts';
import type { Model } from './model.ts';
import { type Brief, draftPrompt, reviewPrompt, revisionPrompt } from './prompts.ts';
import type { Records } from './records.ts';
import { parseJson } from './text-file.ts';

const MAX_REVISIONS = 2;

export type Verdict = { type: 'approved' } | { type: 'revise' | 'reject'; why: string } | { type: 'unclear' };

export interface Gate {
  model: Model;
  records: Records;
  mask: Mask;
  tone: string;
  progress(line: string): void;
}

export function parseVerdict(answer: string): Verdict {
  if (answer === 'APPROVED') return { type: 'approved' };
  const [, word, why = ''] = /^(REVISION_NEEDED|REJECT)(?::\s*(.*))?$/s.exec(answer) ?? [];
  if (word === 'REJECT') return { type: 'reject', why: why || 'The reviewer gave no reason.' };
  return word && why ? { type: 'revise', why } : { type: 'unclear' };
}

/** Drafts, reviews and revises. The only draft that comes out is the one that was approved; a failure throws. */
export async function passGate(input: Input, gate: Gate): Promise<{ approved: Draft } | { rejected: string }> {
  const { model, records, mask, progress } = gate;
  const brief: Brief = { tone: gate.tone, request: input.request ? cleanText(input.request, mask) : null };
  if (!input.proposal) progress('Drafting…');
  let draft = prepare(input.proposal ?? (await propose(model, draftPrompt(brief))), mask);

  for (let round = 1; ; round++) {
    records.draft(round, draft);
    progress(`Reviewing the message for ${draft.to}…`);
    const { by, answer } = await model.ask(reviewPrompt(brief, draft)).catch((error: unknown) => {
      records.reviewFailed(round, error);
      throw error;
    });
    records.review(round, by, answer);
    const verdict = parseVerdict(answer);
    if (verdict.type === 'unclear') throw new Problem(`${by} gave no clear verdict: "${shorten(mask(answer), 200)}"`);
    if (verdict.type === 'approved') {
      progress(`${by} approved it.`);
      return { approved: draft };
    }
    if (verdict.type === 'reject') return { rejected: verdict.why };
    if (round > MAX_REVISIONS)
      return { rejected: `After ${MAX_REVISIONS} revisions it still needs one: ${verdict.why}` };

    progress(`Revising (${round} of ${MAX_REVISIONS}): ${shorten(mask(verdict.why), 200)}`);
    brief.request ??= draft.html;
    const revised = await propose(model, revisionPrompt(brief, draft, verdict.why));
    draft = prepare({ ...revised, to: input.proposal?.to ?? revised.to }, mask);
  }
}

/** Models like to put their JSON in a fence, or after a sentence. */
async function propose(model: Model, prompt: string): Promise<Proposal> {
  const { by, answer } = await model.ask(prompt);
  const json = answer.slice(answer.indexOf('{'), answer.lastIndexOf('}') + 1);
  if (!json) throw new Problem(`${by} wrote no draft. It said: ${answer}`);
  return parseJson(json, proposalShape, `${by}'s draft`);
}
