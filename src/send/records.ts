import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { explain, Problem } from '../runtime/problem.ts';
import type { Mask, NoteDraft } from './draft.ts';
import { sendFolder } from './settings.ts';

export interface RunRecord {
  run_id: string;
  timestamp: string;
  intended_recipient: string | null;
  message_html: string | null;
  reason: string | null;
  review_result: string | null;
  status: 'sent' | 'rejected' | 'failed' | 'dry_run';
  teams_message_id: string | null;
  reviewer: string | null;
  revisions: number;
  /** Why it was not sent, or what went wrong after it was. */
  detail: string | null;
}

const FOLDERS = ['drafts', 'reviews', 'history'] as const;

/** One run's files. Its history file is there from the start, and is true at every moment at which a run can die. */
export class Records {
  readonly history: RunRecord;
  readonly #folder: string;

  constructor(
    root: string,
    private readonly mask: Mask,
  ) {
    this.#folder = sendFolder(root);
    const timestamp = new Date().toISOString();
    this.history = {
      run_id: `${timestamp.replace(/[-:]|\.\d+/g, '')}-${randomBytes(4).toString('hex')}`,
      timestamp,
      intended_recipient: null,
      message_html: null,
      reason: null,
      review_result: null,
      status: 'failed',
      teams_message_id: null,
      reviewer: null,
      revisions: 0,
      detail: 'The run did not finish. Nothing was sent.',
    };
  }

  get path(): string {
    return join(this.#folder, 'history', `${this.history.run_id}.json`);
  }

  begin(): void {
    for (const folder of FOLDERS) this.#write(folder, '.gitignore', '*\n');
    this.update({});
  }

  draft(round: number, { to, reason, html }: NoteDraft): void {
    const page = `# For ${to}\n\nReason: ${reason}\n\n\`\`\`html\n${html}\n\`\`\`\n`;
    this.#write('drafts', `${this.history.run_id}-${round}.md`, page);
    this.update({ intended_recipient: to, message_html: html, reason, review_result: null, revisions: round - 1 });
  }

  review(round: number, reviewer: string | null, answer: string): void {
    const result = this.mask(answer);
    this.#write('reviews', `${this.history.run_id}-${round}.txt`, `${result}\n`);
    this.update({ reviewer, review_result: result });
  }

  reviewFailed(round: number, error: unknown): void {
    this.review(round, this.history.reviewer, `ERROR: ${explain(error)}`);
  }

  update(changes: Partial<RunRecord>): void {
    Object.assign(this.history, changes, changes.detail && { detail: this.mask(changes.detail) });
    this.#write('history', `${this.history.run_id}.json`, `${JSON.stringify(this.history, null, 2)}\n`);
  }

  #write(folder: (typeof FOLDERS)[number], name: string, content: string): void {
    try {
      mkdirSync(join(this.#folder, folder), { recursive: true, mode: 0o700 });
      writeFileAtomic.sync(join(this.#folder, folder, name), content, { mode: 0o600 });
    } catch (error) {
      throw new Problem(`The records in ${this.#folder} cannot be written: ${explain(error)}.`);
    }
  }
}
