import type { Stats } from 'node:fs';
import { opendir, realpath, stat } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';
import { pathWithin } from '../runtime/files.ts';
import { fileHoldsSecret, isBinaryFile, type Learn } from './content.ts';
import { isDotenv, mayHoldSecrets } from './formats.ts';

/** Other people's packages, and git's objects. A file in one is judged when it is asked for. */
const SKIPPED_FOLDERS = new Set(['.git', 'node_modules', '.venv', 'venv', '__pycache__']);
/** What an earlier version stored: instructions as they were written. */
const OLD_STATE = /(?:^|\/)\.squad\/presence\//i;
/** It is masked as it is written, so it has no value to teach. It is judged only when it is asked for. */
const OUR_LOG = /^\.squad\/presence\.log(?:\.1)?$/;
/** Larger data is read only when it is asked for by name, and counts as secret until then. */
const MAX_WALKED_BYTES = 4_000_000;
/** File systems round their times, some to 2 s, so a change this recent may yet be followed by one that looks the same. */
const SETTLING_MS = 2000;
/** Leaves one of Node's four threads for other work. */
const READERS = 3;

export const isSkipped = (name: string): boolean => name.split('/').some((part) => SKIPPED_FOLDERS.has(part));

export interface Visitor {
  /** Called before the folder is listed. */
  folder?(path: string): void;
  file?(name: string, secret: boolean): void;
}

/** Judges a project's files, reading again only those that have changed. Names start at the project. */
export class SecretFiles {
  /** When each file that was read had last changed. Negative if it holds a secret. */
  readonly #verdicts = new Map<string, number>();
  /** Each link, with the file that it led to if that is a secret. */
  readonly links = new Map<string, string | null>();

  constructor(
    readonly root: string,
    private readonly learn: Learn,
  ) {}

  /** Under its own name, that of its target, or that of a link to it. */
  async isSecret(path: string): Promise<boolean> {
    const given = resolve(this.root, path);
    const real = await realpath(given).catch(() => given);
    const links = [...this.links].flatMap(([link, target]) => (target === real ? link : []));
    for (const one of new Set([given, real, ...links])) if (await this.#judge(one, Infinity)) return true;
    return false;
  }

  /** Visits a file, or all that is in a folder, upper levels first. Links to folders are not followed. */
  async walk(start: string, visitor: Visitor, stop?: AbortSignal): Promise<void> {
    const isFolder = (await stat(start).catch(() => null))?.isDirectory();
    if (!isFolder) return this.#visit(start, visitor);
    for (let level = [start]; level.length > 0; ) {
      const [folders, below] = [level.values(), [] as string[]];
      const reader = async (): Promise<void> => {
        for (const folder of folders) {
          stop?.throwIfAborted();
          await this.#list(folder, below, visitor);
        }
      };
      await Promise.all(Array.from({ length: READERS }, reader));
      level = below;
    }
  }

  async #list(folder: string, below: string[], visitor: Visitor): Promise<void> {
    visitor.folder?.(folder);
    // What has just vanished, or is closed to us, is also out of the agent's reach.
    const entries = await opendir(folder, { bufferSize: 256 }).catch(unreachable);
    for await (const entry of entries ?? []) {
      const path = folder + sep + entry.name;
      if (entry.isSymbolicLink()) await this.visitLink(path, visitor);
      else if (!entry.isDirectory()) await this.#visit(path, visitor);
      else if (entry.name === '.git') await this.#visit(join(path, 'config'), visitor);
      else if (!SKIPPED_FOLDERS.has(entry.name)) below.push(path);
    }
  }

  /** What a secret's link points to is the same secret under another name. */
  async visitLink(path: string, visitor: Visitor): Promise<void> {
    const target = await realpath(path).catch(() => null);
    const secret =
      target !== null && ((await this.#judge(path, MAX_WALKED_BYTES)) || (await this.#judge(target, MAX_WALKED_BYTES)));
    if (target) this.links.set(path, secret ? target : null);
    else this.links.delete(path);
    visitor.file?.(this.#nameOf(path), secret);
    if (secret && pathWithin(this.root, target) !== null) visitor.file?.(this.#nameOf(target), true);
  }

  async #visit(path: string, visitor: Visitor): Promise<void> {
    if (!visitor.file && OUR_LOG.test(this.#nameOf(path))) return;
    const secret = await this.#judge(path, MAX_WALKED_BYTES);
    visitor.file?.(this.#nameOf(path), secret);
  }

  #nameOf(path: string): string {
    return (path.startsWith(this.root + sep) ? path.slice(this.root.length + 1) : path).replaceAll(sep, '/');
  }

  async #judge(path: string, maxBytes: number): Promise<boolean> {
    const name = this.#nameOf(path);
    if (OLD_STATE.test(name)) return true;
    if (!mayHoldSecrets(name)) return false;
    const stats = await stat(path).catch(() => null);
    if (!stats) this.#verdicts.delete(name);
    if (!stats || stats.isDirectory()) return false;
    // Password managers serve `.env` through a pipe, and reading one would block.
    if (!stats.isFile()) return true;
    const known = this.#verdicts.get(name);
    if (known && Math.abs(known) === changedAt(stats)) return known < 0;
    if (stats.size > maxBytes && !isDotenv(name)) return !(await isBinaryFile(path).catch(() => false));

    const settled = Date.now() - changedAt(stats) > SETTLING_MS;
    const secret = await fileHoldsSecret(name, path, stats.size, this.learn).catch(() => null);
    if (settled && secret !== null) this.#verdicts.set(name, changedAt(stats) * (secret ? -1 : 1));
    return secret ?? true;
  }
}

/** Unpacking an archive sets the modification time back, but not the change time. */
const changedAt = (stats: Stats): number =>
  stats.mtimeMs > Date.now() ? stats.ctimeMs : Math.max(stats.mtimeMs, stats.ctimeMs);

function unreachable(error: NodeJS.ErrnoException): null {
  if (['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM'].includes(error.code ?? '')) return null;
  throw error;
}
