import { type FSWatcher, watch } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { pathWithin } from '../runtime/files.ts';
import { codeOf, Problem } from '../runtime/problem.ts';
import { MINUTE, SECOND, sleep } from '../runtime/time.ts';
import { isSkipped, type SecretFiles } from './files.ts';

/** On Linux, Node's recursive watch walks synchronously and watches every single file. */
const RECURSIVE = process.platform !== 'linux';
/** Network drives report no changes, so a project that is in use is also walked now and then. */
const WALK_AGAIN_MS = 5 * MINUTE;

/** Has a project's files read as they change, so that nobody has to wait for a walk. */
export class Watcher {
  readonly #watchers = new Map<string, FSWatcher>();
  /** The system had no watch left, or a walk failed. Then only another walk tells what has changed. */
  #blind = false;
  /** With whether it may be new. Windows also reports a folder as changed whenever a file in it is. */
  readonly #changed = new Map<string, boolean>();
  #reading: Promise<void>;
  #following = false;
  #walkedAt = performance.now();

  constructor(
    private readonly files: SecretFiles,
    private readonly stop: AbortSignal,
  ) {
    stop.addEventListener('abort', () => this.#forget(files.root));
    this.#reading = this.#walk(files.root);
  }

  /** Resolves once all that has changed so far has been read. */
  async caughtUp(): Promise<void> {
    // A change's event may be waiting behind the message that led here.
    await setImmediate();
    if (this.#blind) this.#changed.set(this.files.root, true);
    // No watch covers git's own folder, or a link's target outside the project.
    this.#changed.set(join(this.files.root, '.git', 'config'), true);
    for (const [link, secret] of this.files.links) if (secret) this.#changed.set(link, true);
    await this.#readChanged();
    if (this.#blind && this.stop.aborted) throw new Problem('I was shut down before I had checked for secrets.');
    if (performance.now() - this.#walkedAt < WALK_AGAIN_MS) return;
    this.#walkedAt = performance.now();
    void this.#walk(this.files.root);
  }

  #readChanged(): Promise<void> {
    this.#reading = this.#reading.then(async () => {
      const paths = [...this.#changed];
      this.#changed.clear();
      for (const [path, isNew] of paths) {
        const stats = await lstat(path).catch(() => null);
        if (stats?.isSymbolicLink()) await this.files.visitLink(path, {});
        else if (isNew || !stats?.isDirectory()) await this.#walk(path);
      }
    });
    return this.#reading;
  }

  async #walk(path: string): Promise<void> {
    if (path === this.files.root) this.#blind = false;
    await this.files.walk(path, { folder: (folder) => this.#watch(folder) }, this.stop).catch(() => {
      this.#blind = true;
    });
  }

  #watch(folder: string): void {
    if (this.stop.aborted || this.#watchers.has(RECURSIVE ? this.files.root : folder)) return;
    try {
      const watcher = watch(folder, { recursive: RECURSIVE, persistent: false }, (event, name) =>
        this.#onChange(join(folder, name ?? ''), event === 'rename' || !name),
      );
      this.#watchers.set(
        folder,
        watcher.on('error', () => this.#onChange(folder, true)),
      );
    } catch (error) {
      if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'EACCES') this.#blind = true;
    }
  }

  #onChange(path: string, replaced: boolean): void {
    const name = pathWithin(this.files.root, path) ?? '';
    if (isSkipped(name) || name.endsWith('.log')) return;
    // A watch stays with a folder that was moved or deleted, not with its name.
    if (replaced && this.#watchers.has(path)) this.#forget(path);
    if (replaced || !this.#changed.has(path)) this.#changed.set(path, replaced);
    if (!this.#following) void this.#follow();
  }

  async #follow(): Promise<void> {
    this.#following = true;
    while (this.#changed.size > 0 && !this.stop.aborted) {
      const start = performance.now();
      await this.#readChanged();
      // A large file that is written all the time must not be read all the time.
      await sleep(Math.min(10 * (performance.now() - start), 2 * SECOND), this.stop);
    }
    this.#following = false;
  }

  #forget(folder: string): void {
    for (const [path, watcher] of this.#watchers) {
      if (path !== folder && !path.startsWith(folder + sep)) continue;
      watcher.close();
      this.#watchers.delete(path);
    }
  }
}
