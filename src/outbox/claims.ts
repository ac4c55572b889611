import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MINUTE } from '../runtime/time.ts';
import { isLocked, tryLock } from '../store/lock.ts';

/** This process's name on the posts that it will deliver, and a lock that proves to the others that it lives. */
export class Claim {
  readonly owner = randomUUID();
  readonly #folder: string;
  readonly #release: (() => void) | null;

  constructor(storeFolder: string) {
    this.#folder = join(storeFolder, 'claims');
    mkdirSync(this.#folder, { recursive: true });
    for (const owner of readdirSync(this.#folder)) {
      // A very new file may be one that its process is about to lock.
      const made = statSync(join(this.#folder, owner), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      if (Date.now() - made > MINUTE && !this.isAlive(owner)) rmSync(join(this.#folder, owner), { force: true });
    }
    this.#release = tryLock(join(this.#folder, this.owner), 1000);
  }

  isAlive(owner: string): boolean {
    return isLocked(join(this.#folder, owner));
  }

  release(): void {
    this.#release?.();
    rmSync(join(this.#folder, this.owner), { force: true });
  }
}
