import { createHash } from 'node:crypto';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { userFolders } from '../config/user-folders.ts';
import { readIfPresent } from '../runtime/files.ts';
import type { Launch } from './agent-process.ts';
import { type HookPlan, hookSources, NO_HOOKS, planHooks } from './copilot-hooks.ts';
import { RELAY_PLUGIN, RELAY_SCRIPT } from './copilot-relay.ts';
import { adoptSessions } from './copilot-sessions.ts';
import { hookSwitch, localPlugins, readSettings, type Settings, userSettings } from './copilot-settings.ts';

/** Databases and locks are no use as copies. */
const COPIED = /\.(json|md)$/i;
/** The owner's saved approvals and allowed folders, and what they said in their own sessions. */
const PRIVATE = /^permissions-config|session|history/i;
const SESSIONS = 'session-state';
const SETTINGS = 'settings.json';
/** Holds the sign-in, the installed plugins and, from older versions, settings. */
const STATE = 'config.json';
const PLAN = 'hook-plan';

export const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 12);

/**
 * Copilot applies the approvals that its owner saved at their own keyboard to everyone in the channel, and has no
 * switch against that. So it gets a home that mirrors the owner's, without those and without their sessions.
 */
export class CopilotHome {
  readonly owners: string;
  readonly path: string;
  /** Shared by all mirrors, so that a project that has moved finds its sessions. */
  readonly #sessions = join(userFolders().data, 'copilot', SESSIONS);

  constructor(
    readonly root: string,
    env: NodeJS.ProcessEnv,
  ) {
    this.owners = resolve(root, env.COPILOT_HOME || join(homedir(), '.copilot'));
    this.path = join(userFolders().data, 'copilot', digest(`${this.owners}\n${root}`));
  }

  /** Follows the owner's changes, such as a new sign-in. */
  mirror(): void {
    for (const folder of [this.path, this.#sessions, join(this.owners, 'installed-plugins')]) {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
    }
    link(this.#sessions, join(this.path, SESSIONS));
    const copies = new Map<string, string>();
    for (const name of readdirSync(this.owners).filter((name) => !PRIVATE.test(name))) {
      const source = join(this.owners, name);
      const stats = statSync(source, { throwIfNoEntry: false });
      if (stats?.isDirectory() && !name.endsWith('.lock')) link(source, join(this.path, name));
      else if (stats && COPIED.test(name)) copies.set(name, readIfPresent(source) ?? '');
    }
    for (const [name, settings] of Object.entries(this.#settings())) copies.set(name, JSON.stringify(settings));

    for (const [name, text] of copies) this.write(name, text);
    for (const entry of readdirSync(this.path, { withFileTypes: true })) {
      if (entry.isFile() && COPIED.test(entry.name) && !copies.has(entry.name)) {
        rmSync(join(this.path, entry.name), { force: true });
      }
    }
  }

  async adoptSessions(): Promise<void> {
    const owners = join(this.owners, SESSIONS);
    await adoptSessions(owners, this.#sessions);
    // Version 0.1.0 may still be running in another project, and must find its sessions too.
    for (const mirror of readdirSync(dirname(this.path))) {
      const path = join(dirname(this.path), mirror, SESSIONS);
      if (existsSync(path) && leadsTo(path, owners)) link(this.#sessions, path);
    }
  }

  get hookPlan(): HookPlan {
    return { ...NO_HOOKS, ...readSettings(join(this.path, PLAN)) };
  }

  /** Takes effect for the sessions that are opened from now on. */
  applyHookPlan(plan: HookPlan): void {
    mkdirSync(join(this.path, RELAY_PLUGIN), { recursive: true });
    this.write(join(RELAY_PLUGIN, 'relay.cjs'), RELAY_SCRIPT);
    this.write(join(RELAY_PLUGIN, 'plugin.json'), JSON.stringify({ name: RELAY_PLUGIN, hooks: 'hooks.json' }));
    this.write(join(RELAY_PLUGIN, 'hooks.json'), JSON.stringify({ version: 1, hooks: plan.relays }));
    this.write(PLAN, JSON.stringify(plan));
    this.mirror();
  }

  write(name: string, text: string): void {
    const path = join(this.path, name);
    if (readIfPresent(path) !== text) writeFileAtomic.sync(path, text, { mode: 0o600, fsync: false });
  }

  #settings(): Record<string, Settings> {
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
  #withoutApprovals(name: string): Settings {
    const {
      allowedUrls: _,
      allowed_urls: _old,
      disableAllHooks: _all,
      ...rest
    } = readSettings(join(this.owners, name));
    // A trusted project could turn off the hooks that guard secret files.
    return hookSwitch(this.root) ? { ...rest, trustedFolders: undefined, trusted_folders: undefined } : rest;
  }
}

function leadsTo(path: string, target: string): boolean {
  return !!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() && resolve(readlinkSync(path)) === target;
}

function link(target: string, path: string): void {
  if (leadsTo(path, target)) return;
  const present = lstatSync(path, { throwIfNoEntry: false });
  if (present?.isSymbolicLink()) unlinkSync(path);
  // Copilot made this folder here before the owner had one.
  else if (present) renameSync(path, `${path}.${Date.now()}`);
  // On Windows a junction needs no privilege. Elsewhere the type is ignored.
  symlinkSync(target, path, 'junction');
}

/** Copilot skips `~/.agents/skills` when COPILOT_HOME is set, and over ACP it skips `skillDirectories` too. */
function skillFolders(home: CopilotHome, { COPILOT_HOME, COPILOT_SKILLS_DIRS }: NodeJS.ProcessEnv): string[] {
  const personal = COPILOT_HOME ? [] : [join(homedir(), '.agents', 'skills')];
  return [...personal, ...(userSettings(home.owners).skillDirectories ?? []), COPILOT_SKILLS_DIRS ?? []].flat();
}

/** Copilot, with nothing left that answers in an approver's place. `version` changes when a new process is due. */
export function inOwnHome(given: Launch): { copilot: Launch; home: CopilotHome; version: string } {
  const home = new CopilotHome(given.cwd, given.env);
  home.mirror();
  const plugins = localPlugins(home.owners, home.root).map(({ cache_path }) => `--plugin-dir=${cache_path}`);
  const argv = [...given.argv, ...plugins];
  const sources = hookSources(argv, home);
  const COPILOT_SKILLS_DIRS = skillFolders(home, given.env).join();
  const copilot = { ...given, argv, env: { ...given.env, COPILOT_HOME: home.path, COPILOT_SKILLS_DIRS } };
  const prepare = async (): Promise<void> => {
    await home.adoptSessions();
    home.applyHookPlan(sources.length ? await planHooks(copilot, home) : NO_HOOKS);
  };
  return { copilot: { ...copilot, prepare }, home, version: digest([...sources, COPILOT_SKILLS_DIRS].join()) };
}
