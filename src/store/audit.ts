import { createHash, randomBytes } from 'node:crypto';
import { closeSync, fstatSync, mkdirSync, openSync, readSync, writeFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { ignoreInGit } from '../config/git-ignore.ts';
import { codeOf, Problem } from '../runtime/problem.ts';

export const DEFAULT_AUDIT_PATH = 'data/audit.log';

const NEWLINE = 10;
const MAX_DEPTH = 32;

export function newAuditId(): string {
  return `audit-${Math.floor(Date.now() / 1000)}-${randomBytes(4).toString('hex')}`;
}

/** SHA-256 of a value's JSON, whatever the order of its keys. */
export function fingerprint(value: unknown): string {
  return createHash('sha256')
    .update(JSON.stringify(sorted(value, MAX_DEPTH)))
    .digest('hex');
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

  /** Throws what `append` would, short of a full disk. */
  verify(): void {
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
