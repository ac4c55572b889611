import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { pathWithin, readIfPresent } from '../../../runtime/files.ts';
import { AgentProblem } from '../../agent.ts';
import { digest } from '../home.ts';

/** Where a project tells Copilot of programs to start and calls to approve. */
const CONFIG = [
  ...['hooks', 'agents', 'skills', 'copilot', 'extensions', 'mcp.json', 'lsp.json'].map((name) => `.github/${name}`),
  ...['.claude', '.agents', '.copilot', '.mcp.json', '.lsp.json', '.vscode/mcp.json'],
];
const STARTS_PROGRAMS = /(hooks|servers|plugins)["']?\s*:|"command"\s*:|joinSession/i;
/** In the worktree's folder in the repository, which the agent cannot write, and which goes with the worktree. */
const RECORD = 'teams-presence-unattended.json';

/** The folder that git keeps for a linked worktree. */
export function gitFolderOf(worktree: string): string | undefined {
  const link = join(worktree, '.git');
  if (!lstatSync(link, { throwIfNoEntry: false })?.isFile()) return undefined;
  const [, path] = /^gitdir: (.+)/.exec(readFileSync(link, 'utf8')) ?? [];
  return path && resolve(worktree, path);
}

/** Notes how a worktree configures Copilot, before an agent first works in it unattended. */
export function noteUnattendedWork({ folder, cwd }: { folder: string; cwd: string }): void {
  const git = gitFolderOf(folder);
  if (!git || existsSync(join(git, RECORD))) return;
  // A hook that stays as it is may run a script that the agent has changed, so it is never noted as harmless.
  const harmless = configFiles(folder, cwd).filter(({ text }) => text !== null && !STARTS_PROGRAMS.test(text));
  writeFileSync(join(git, RECORD), JSON.stringify(harmless.map(stamp)));
}

/** Over ACP Copilot runs a folder's hooks and servers unasked and with no sandbox. Throws if an agent had a hand in them. */
export function refuseUnattendedConfig(cwd: string): void {
  // Every level, since the agent can make a repository of any folder.
  for (const folder of upwards(cwd)) {
    const git = gitFolderOf(folder);
    const record = git && readIfPresent(join(git, RECORD));
    const found = record && configFiles(folder, cwd).find((file) => !record.includes(`"${stamp(file)}"`));
    if (!found) continue;
    throw new AgentProblem(
      'not-started',
      `This task has worked unattended, and with no sandbox Copilot could run what it wrote, through ${found.name}.`,
      'Bring the sandbox back, or start a new task.',
    );
  }
}

/** The files of a worktree that could have Copilot or git start a program which the owner's checkout would not. */
export function foreignConfig({ folder, cwd }: { folder: string; cwd: string }, checkout: string): string[] {
  const owners = configFiles(checkout, join(checkout, relative(folder, cwd))).map(stamp);
  // Such as `.claude/skills` to `.agents/skills`, whose files are compared where they are.
  const staysInConfig = (name: string): boolean => {
    const [target, same] = [folder, checkout].map((top) =>
      existsSync(join(top, name)) ? pathWithin(realpathSync(top), realpathSync(join(top, name))) : null,
    );
    return (
      target === same && CONFIG.some((one) => target && pathWithin(join(folder, one), join(folder, target)) !== null)
    );
  };
  const isOwners = (file: ConfigFile): boolean =>
    owners.includes(stamp(file)) && (file.text !== null || staysInConfig(file.name));
  const repositories = upwards(cwd)
    .flatMap((level) => pathWithin(folder, level) || [])
    .map((level) => join(level, '.git'))
    .filter((name) => existsSync(join(folder, name)));
  return [...configFiles(folder, cwd).flatMap((file) => (isOwners(file) ? [] : file.name)), ...repositories];
}

interface ConfigFile {
  name: string;
  /** Null for a link, and for whatever else is no plain file. */
  text: string | null;
}

const stamp = (file: ConfigFile): string => digest(JSON.stringify(file));

const upwards = (path: string): string[] => (dirname(path) === path ? [path] : [path, ...upwards(dirname(path))]);

function configFiles(top: string, cwd: string): ConfigFile[] {
  const filesIn = (path: string): ConfigFile[] => {
    const stats = lstatSync(path);
    if (stats.isDirectory()) return readdirSync(path).flatMap((name) => filesIn(join(path, name)));
    return [{ name: pathWithin(top, path) ?? path, text: stats.isFile() ? readFileSync(path, 'utf8') : null }];
  };
  return upwards(cwd)
    .filter((folder) => pathWithin(top, folder) !== null)
    .flatMap((folder) => CONFIG.map((name) => join(folder, name)))
    .filter(existsSync)
    .flatMap(filesIn);
}
