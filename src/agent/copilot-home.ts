import { createHash } from 'node:crypto';
import { lstatSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { type ParseError, parse } from 'jsonc-parser';
import writeFileAtomic from 'write-file-atomic';
import { userFolders } from '../config/user-folders.ts';
import { readIfPresent } from '../runtime/files.ts';
import { Problem } from '../runtime/problem.ts';
import type { Launch } from './agent-process.ts';
import { decidingHooks, hookSources } from './copilot-hooks.ts';

/** Databases and locks are no use as copies. The last name is where Copilot saves approvals and allowed folders. */
const COPIED = /^(?!permissions-config).*\.(json|md)$/i;
const SETTINGS = 'settings.json';
/** Holds the sign-in and, from older versions, settings. */
const STATE = 'config.json';

export const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 12);

/**
 * Copilot applies the approvals that its owner saved at their own keyboard to everyone in the channel, and has no
 * switch against that. So it gets a home that mirrors the owner's, without those.
 */
export class CopilotHome {
  readonly owners: string;
  readonly path: string;

  constructor(root: string, env: NodeJS.ProcessEnv) {
    this.owners = resolve(root, env.COPILOT_HOME || join(homedir(), '.copilot'));
    this.path = join(userFolders().data, 'copilot', digest(`${this.owners}\n${root}`));
  }

  /** Follows the owner's changes, such as a new sign-in. */
  mirror(): void {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    // Linked from the first start, so that sessions never move.
    for (const name of ['session-state', 'installed-plugins']) {
      mkdirSync(join(this.owners, name), { recursive: true, mode: 0o700 });
    }
    const copies = new Map<string, string>();
    for (const name of readdirSync(this.owners)) {
      const source = join(this.owners, name);
      const stats = statSync(source, { throwIfNoEntry: false });
      if (stats?.isDirectory() && !name.endsWith('.lock')) this.#link(name);
      else if (stats && COPIED.test(name)) copies.set(name, readIfPresent(source) ?? '');
    }
    const { disabledHooks: earlier, ...state } = this.#withoutApprovals(STATE);
    const settings = this.#withoutApprovals(SETTINGS);
    const disabledHooks = [earlier ?? [], settings.disabledHooks ?? [], this.#disabledHooks()].flat();
    copies.set(STATE, JSON.stringify(state));
    copies.set(SETTINGS, JSON.stringify({ ...settings, disabledHooks: [...new Set(disabledHooks)] }));

    for (const [name, text] of copies) this.write(name, text);
    for (const entry of readdirSync(this.path, { withFileTypes: true })) {
      if (entry.isFile() && /\.(json|md)$/i.test(entry.name) && !copies.has(entry.name)) {
        rmSync(join(this.path, entry.name), { force: true });
      }
    }
  }

  /** Takes effect for the sessions that are opened from now on. */
  disableHooks(keys: string[]): void {
    this.write('disabled-hooks', keys.join('\n'));
    this.mirror();
  }

  write(name: string, text: string): void {
    const path = join(this.path, name);
    if (readIfPresent(path) !== text) writeFileAtomic.sync(path, text, { mode: 0o600, fsync: false });
  }

  #disabledHooks(): string[] {
    return readIfPresent(join(this.path, 'disabled-hooks'))?.match(/.+/g) ?? [];
  }

  #link(name: string): void {
    const path = join(this.path, name);
    const present = lstatSync(path, { throwIfNoEntry: false });
    if (present?.isSymbolicLink()) return;
    // Copilot made this folder here before the owner had one.
    if (present) renameSync(path, `${path}.${Date.now()}`);
    // On Windows a junction needs no privilege. Elsewhere the type is ignored.
    symlinkSync(join(this.owners, name), path, 'junction');
  }

  /** `disableAllHooks` goes too: ACP sessions ignore it, yet it hides the keys that do disable a hook. */
  #withoutApprovals(name: string): Record<string, unknown> {
    const {
      allowedUrls: _,
      allowed_urls: _old,
      disableAllHooks: _all,
      ...rest
    } = readSettings(join(this.owners, name));
    return rest;
  }
}

/** Copilot, with nothing left that answers in an approver's place. `version` changes when a new process is due. */
export function inOwnHome(given: Launch): { copilot: Launch; home: CopilotHome; version: string } {
  const home = new CopilotHome(given.cwd, given.env);
  home.mirror();
  const sources = hookSources(given.argv, given.cwd, home.owners);
  const copilot = { ...given, env: { ...given.env, COPILOT_HOME: home.path } };
  const prepare = async (): Promise<void> =>
    home.disableHooks(sources.length ? await decidingHooks(copilot, home) : []);
  return { copilot: { ...copilot, prepare }, home, version: digest(sources.join()) };
}

/** One of Copilot's settings files, which may hold comments. A missing or empty one has no settings. */
export function readSettings(path: string): Record<string, unknown> {
  const errors: ParseError[] = [];
  const settings = parse(readIfPresent(path) ?? '', errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors.length) throw new Problem(`Copilot's settings in ${path} are not valid JSON.`, 'Correct that file.');
  return settings ?? {};
}
