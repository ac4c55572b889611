import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { userFolders } from '../../config/project.ts';
import { readIfPresent } from '../../runtime/files.ts';
import { RELAY_PLUGIN, RELAY_SCRIPT } from './relay.ts';
import { adoptSessions } from './released-sessions.ts';
import { type CopilotSettings, type HookTable, hookSwitch, readSettings } from './settings.ts';

/** Databases and locks are no use as copies. */
const COPIED = /\.(json|md)$/i;
/** The owner's saved approvals and allowed folders, and what they said in their own sessions. */
const PRIVATE = /^permissions-config|session|history/i;
const SESSIONS = 'session-state';
const SETTINGS = 'settings.json';
/** Holds the sign-in, the installed plugins and, from older versions, settings. */
const STATE = 'config.json';
const PLAN = 'hook-plan';

/** Copilot cannot ignore only a hook's approvals. So each deciding hook is disabled, and a relay runs it instead. */
export interface HookPlan {
  /** Keys for `disabledHooks`. */
  disabled: string[];
  relays: HookTable;
  /** The sources of hooks that no relay can run. The calls that they match are denied. */
  unrelayed: string[];
}

export const NO_HOOKS: HookPlan = { disabled: [], relays: {}, unrelayed: [] };

export const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 12);

/**
 * Copilot applies the approvals that its owner saved at their own keyboard to everyone in the channel, and has no
 * switch against that. So it gets a home that mirrors the owner's, without those and without their sessions.
 */
export class CopilotHome {
  readonly owners: string;
  readonly path: string;
  /** Shared by all mirrors, so that a project that has moved finds its sessions. */
  readonly sessions = join(userFolders().data, 'copilot', SESSIONS);

  constructor(
    readonly root: string,
    env: NodeJS.ProcessEnv,
  ) {
    this.owners = resolve(root, env.COPILOT_HOME || join(homedir(), '.copilot'));
    this.path = join(userFolders().data, 'copilot', digest(`${this.owners}\n${root}`));
  }

  /** Follows the owner's changes, such as a new sign-in. */
  mirror(): void {
    for (const folder of [this.path, this.sessions, join(this.owners, 'installed-plugins')]) {
      fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    }
    link(this.sessions, join(this.path, SESSIONS));
    const copies = new Map<string, string>();
    for (const name of fs.readdirSync(this.owners).filter((name) => !PRIVATE.test(name))) {
      const source = join(this.owners, name);
      const stats = fs.statSync(source, { throwIfNoEntry: false });
      if (stats?.isDirectory() && !name.endsWith('.lock')) link(source, join(this.path, name));
      else if (stats && COPIED.test(name)) copies.set(name, readIfPresent(source) ?? '');
    }
    for (const [name, settings] of Object.entries(this.#settings())) copies.set(name, JSON.stringify(settings));

    for (const [name, text] of copies) this.write(name, text);
    for (const entry of fs.readdirSync(this.path, { withFileTypes: true })) {
      if (entry.isFile() && COPIED.test(entry.name) && !copies.has(entry.name)) {
        fs.rmSync(join(this.path, entry.name), { force: true });
      }
    }
  }

  async adoptSessions(): Promise<void> {
    const owners = join(this.owners, SESSIONS);
    await adoptSessions(owners, this.sessions);
    // Version 0.1.0 may still be running in another project, and must find its sessions too.
    for (const mirror of fs.readdirSync(dirname(this.path))) {
      const path = join(dirname(this.path), mirror, SESSIONS);
      if (fs.existsSync(path) && leadsTo(path, owners)) link(this.sessions, path);
    }
  }

  get hookPlan(): HookPlan {
    return { ...NO_HOOKS, ...readSettings(join(this.path, PLAN)) };
  }

  /** Takes effect for the sessions that are opened from now on. */
  applyHookPlan(plan: HookPlan): void {
    this.writePlugin(RELAY_PLUGIN, RELAY_SCRIPT, plan.relays);
    this.write(PLAN, JSON.stringify(plan));
    this.mirror();
  }

  /** A plugin of ours, whose hooks run `script` as its `hook.cjs`. Gives its folder. */
  writePlugin(name: string, script: string, hooks: HookTable): string {
    this.write(join(name, 'hook.cjs'), script);
    this.write(join(name, 'plugin.json'), JSON.stringify({ name, hooks: 'hooks.json' }));
    this.write(join(name, 'hooks.json'), JSON.stringify({ version: 1, hooks }));
    return join(this.path, name);
  }

  write(name: string, text: string): void {
    const path = join(this.path, name);
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    if (readIfPresent(path) !== text) writeFileAtomic.sync(path, text, { mode: 0o600, fsync: false });
  }

  #settings(): Record<string, CopilotSettings> {
    const { disabledHooks = [], ...state } = this.#withoutApprovals(STATE);
    const settings = this.#withoutApprovals(SETTINGS);
    // Unlike `--plugin-dir`, a record here also reaches a Copilot that the agent starts.
    const relay = { name: RELAY_PLUGIN, marketplace: '', cache_path: join(this.path, RELAY_PLUGIN) };
    const installedPlugins = [
      ...(state.installedPlugins ?? state.installed_plugins ?? []),
      { ...relay, enabled: true, installed_at: new Date(0).toISOString() },
    ];
    return {
      [STATE]: { ...state, installedPlugins, installed_plugins: undefined },
      [SETTINGS]: {
        ...settings,
        disabledHooks: [...new Set([...disabledHooks, ...(settings.disabledHooks ?? []), ...this.hookPlan.disabled])],
      },
    };
  }

  /** `disableAllHooks` goes too: ACP sessions ignore it, yet it hides the keys that do disable a hook. */
  #withoutApprovals(name: string): CopilotSettings {
    const settings = readSettings(join(this.owners, name));
    // A trusted project could turn off the hooks that guard secret files.
    const trust = hookSwitch(this.root) ? ['trustedFolders', 'trusted_folders'] : [];
    for (const key of ['allowedUrls', 'allowed_urls', 'disableAllHooks', ...trust]) delete settings[key];
    return settings;
  }
}

export function leadsTo(path: string, target: string): boolean {
  return !!fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() && resolve(fs.readlinkSync(path)) === target;
}

export function link(target: string, path: string): void {
  if (leadsTo(path, target)) return;
  const present = fs.lstatSync(path, { throwIfNoEntry: false });
  if (present?.isSymbolicLink()) fs.unlinkSync(path);
  // Copilot made this folder here before the owner had one.
  else if (present) fs.renameSync(path, `${path}.${Date.now()}`);
  // On Windows a junction needs no privilege. Elsewhere the type is ignored.
  fs.symlinkSync(target, path, 'junction');
}
