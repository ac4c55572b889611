import { createHash, randomBytes } from 'node:crypto';
import { closeSync, fstatSync, mkdirSync, openSync, readSync, writeFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import type * as z from 'zod';
import { ignoreInGit } from '../config/project.ts';
import type { Log } from '../daemon/log.ts';
import { codeOf, explain, Problem } from '../runtime/problem.ts';

/** A refusal by the owner's rules, as opposed to a failure. */
export class Denial extends Problem {}

/** What people and agents wrote. It is kept out of the fingerprint too, as a short text could be guessed from it. */
const TEXTS = ['title', 'message', 'question', 'description', 'text', 'reason'];

/** An agent may put anything in a field, so only what looks like an id is written down. */
const asId = (value: unknown): string | undefined =>
  typeof value === 'string' && /^[\p{L}\p{N}_.:@#'+=-]{1,200}$/u.test(value) ? value : undefined;

/** One tool call or callback, and its lines in the audit log. */
export class Attempt {
  readonly id = `audit-${Math.floor(Date.now() / 1000)}-${randomBytes(4).toString('hex')}`;
  /** The person or channel, and the request or notification, once they are known. */
  target: string | undefined;
  subject: string | undefined;
  #started = false;

  constructor(
    private readonly audit: AuditLog,
    private readonly log: Log,
    public event: string,
    private readonly input: Record<string, unknown>,
  ) {}

  /** The input, checked. A null counts as left out. */
  parse<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    const given = Object.fromEntries(Object.entries(this.input).filter(([, value]) => value !== null));
    const parsed = schema.safeParse(given);
    if (parsed.success) return parsed.data;
    const faults = parsed.error.issues.map(({ path: [name = ''], message }) =>
      name in given ? `${String(name)}: ${message}` : `${String(name)} is missing`,
    );
    throw new Problem(`Invalid input. ${faults.join('; ')}.`);
  }

  /** Comes before anything that has an effect, and throws if the log cannot be written. */
  start(): void {
    this.#write('ALLOWED', 'started', null);
    this.#started = true;
  }

  /** `reason` is in our own words, never a person's. */
  end(status: string, reason: string | null = null): void {
    const allowed = status !== 'denied' && (this.#started || status === 'success');
    try {
      this.#write(allowed ? 'ALLOWED' : 'DENIED', status, reason);
    } catch (error) {
      if (!this.#started) throw error;
      // The deed is done, and its caller must hear how it went.
      this.log(`${this.id} ended as ${status}. ${explain(error)}`);
    }
  }

  /** Ends the attempt with an error, and gives what its caller is told. */
  fail(error: unknown): { status: 'denied' | 'error'; reason: string } {
    const status = error instanceof Denial ? 'denied' : 'error';
    const reason = explain(error);
    if (!(error instanceof Problem)) this.log(`${this.id} failed: ${reason}`);
    try {
      this.end(status, reason);
      return { status, reason };
    } catch (unwritten) {
      return { status, reason: [...new Set([reason, explain(unwritten)])].join(' ') };
    }
  }

  #write(decision: 'ALLOWED' | 'DENIED', status: string, reason: string | null): void {
    const { input } = this;
    const masked = (text?: string | null): string | undefined => (text ? this.audit.secrets.mask(text) : undefined);
    this.audit.append({
      audit_id: this.id,
      event: this.event,
      target_id: masked(asId(this.target ?? input.target_id ?? input.target_user_id ?? input.sender_user_id)) ?? null,
      decision,
      status,
      reason: masked(reason) ?? null,
      fingerprint: fingerprint(Object.fromEntries(Object.entries(input).filter(([name]) => !TEXTS.includes(name)))),
      subject_id: this.subject,
      correlation_id: masked(asId(input.correlation_id)),
    });
  }
}

export const DEFAULT_AUDIT_PATH = 'data/audit.log';

const NEWLINE = 10;
const MAX_DEPTH = 32;

/** SHA-256 of a value's JSON, whatever the order of its keys. */
function fingerprint(value: unknown): string {
  const json = JSON.stringify(sorted(value, MAX_DEPTH));
  return createHash('sha256').update(json).digest('hex');
}

function sorted(value: unknown, depth: number): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (depth === 0) return null;
  if (Array.isArray(value)) return value.map((item) => sorted(item, depth - 1));
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, item]) => [key, sorted(item, depth - 1)]));
}

/** A file of JSON lines that only grows. Each line is one appending write, so processes share it without a lock. */
export class AuditLog {
  constructor(
    private readonly path: string,
    readonly secrets: { mask(text: string): string },
  ) {}

  append(entry: object): void {
    this.#opened((file) => {
      const { size } = fstatSync(file);
      const last = Buffer.of(NEWLINE);
      if (size) readSync(file, last, 0, 1, size - 1);
      // A full disk leaves half a line, which must not spoil this one.
      const lead = last[0] === NEWLINE ? '' : '\n';
      writeFileSync(file, `${lead}${JSON.stringify({ timestamp: new Date(Date.now()), ...entry })}\n`);
    });
  }

  /** Fails as `append` would, short of a full disk. */
  async verify(): Promise<void> {
    this.#opened(() => undefined);
  }

  #keepOutOfGit(): void {
    try {
      ignoreInGit(dirname(this.path), [`/${basename(this.path)}*`]);
    } catch (error) {
      // A container may be given the file alone, in a folder that is not ours.
      if (!['EACCES', 'EPERM', 'EROFS'].includes(String(codeOf(error)))) throw error;
    }
  }

  /** Opened anew each time, so that the file can be rotated. */
  #opened(work: (file: number) => void): void {
    try {
      mkdirSync(dirname(this.path), { recursive: true });
      if (this.path === resolve(DEFAULT_AUDIT_PATH)) this.#keepOutOfGit();
      const file = openSync(this.path, 'a+', 0o600);
      try {
        work(file);
      } finally {
        closeSync(file);
      }
    } catch (error) {
      throw new Problem(
        `The audit log ${this.path} cannot be written (${codeOf(error)}), and nothing is done without it.`,
        'Set MSTEAMS_AUDIT_LOG_PATH to a file that can be written.',
      );
    }
  }
}
