import { realpath, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { pathWithin } from '../../runtime/files.ts';
import type { Secrets } from '../../secrets/secrets.ts';

/** The tools that read files with no request. Which of them a session has depends on its model. */
export const GUARDED_TOOLS = ['view', 'grep', 'rg', 'glob', 'edit', 'apply_patch'];
/** The search is a program, and Windows takes 32,767 characters for a whole command line. */
const MAX_GLOB_LENGTH = 24_000;

const OTHER_SESSIONS = 'Other sessions are private: they belong to other channels and chats.';

export interface GuardScope {
  root: string;
  /** Where Copilot's sessions keep their own files, such as a plan. */
  sessions: string;
  secrets: Secrets;
}

type ToolArgs = Record<string, unknown>;

/** What a `preToolUse` hook is given, and Copilot's process id. */
interface ToolCall {
  sessionId: string;
  cwd: string;
  toolName: string;
  toolArgs: ToolArgs | string;
  pid: number;
}

/** What a `preToolUse` hook answers. With no decision, Copilot asks or not as it would have. */
interface HookOutput {
  permissionDecision?: 'deny';
  permissionDecisionReason?: string;
  modifiedArgs?: ToolArgs;
}

interface Target {
  path: string;
  /** From the project, if it is in there. */
  name: string | null;
  place: 'project' | 'own' | 'temporary' | 'outside' | 'nowhere';
}

export const deny = (reason: string): HookOutput => ({ permissionDecision: 'deny', permissionDecisionReason: reason });

/** Keeps a tool call from secret files, and from the temporary folder and other sessions, which Copilot reads unasked. */
export async function rule(call: ToolCall, { root, sessions, secrets }: GuardScope): Promise<HookOutput> {
  const args = typeof call.toolArgs === 'string' ? { input: call.toolArgs } : call.toolArgs;
  if (call.toolName === 'sql') return ruleOnSql(args);
  const given = pathsOf(call.toolName, args);
  // Copilot may read these as another file than Node does.
  if (given.some((path) => /^(~|file:)/i.test(path))) return deny('Give a plain, absolute path.');
  const folders = await Promise.all([realpath(root), realpath(sessions), realpath(tmpdir())]);
  const paths = given.map((path) => resolve(call.cwd, path));
  const targets = await Promise.all(paths.map((path) => locate(path, folders, call.pid)));
  const secret = (await Promise.all(paths.map((path) => secrets.isSecretFile(path)))).includes(true);
  const isIn = (...places: Target['place'][]): boolean => targets.some(({ place }) => places.includes(place));

  const isOfAnother = ({ path }: Target): boolean =>
    pathWithin(folders[1], path) !== null && pathWithin(resolve(folders[1], call.sessionId), path) === null;
  if (targets.some(isOfAnother)) return deny(OTHER_SESSIONS);

  // An edit reads the file before any request: it tells whether a guess matches, and the request shows the lines around it.
  if (call.toolName === 'edit' || call.toolName === 'apply_patch') {
    const closed = secret || isIn('temporary', 'outside');
    return closed ? deny('This file is secret or outside the project. Change it with a shell command.') : {};
  }
  if (secret)
    return deny('This file holds a secret, so it is denied. A shell command can read it, if an approver agrees.');
  if (isIn('temporary'))
    return deny('The temporary folder is private. A shell command can read it, if an approver agrees.');
  if (call.toolName === 'view' || call.toolName === 'glob') return {};
  if ((await realpath(call.cwd)) !== folders[0]) return deny('Search from the top of the project.');
  return search(args, targets, folders[0], secrets);
}

/** Beside the session's own database, the tool offers a store of all past sessions. */
export function ruleOnSql({ database }: ToolArgs): HookOutput {
  return (database ?? 'session') === 'session' ? {} : deny(OTHER_SESSIONS);
}

/** The files and folders that a call names. */
export function pathsOf(tool: string, args: ToolArgs): string[] {
  const named = [args.paths ?? [], args.path ?? []].flat().map(String);
  if (tool !== 'apply_patch') return named.length > 0 ? named : ['.'];
  const patch = Object.values(args).join('\n');
  return [...patch.matchAll(/^\s*\*\*\* (?:\w+ File|Move to):(.+)$/gm)].map(([, path = '']) => path.trim());
}

/** Changes a search that runs in `root` so that it leaves the secret files out. */
export async function searchIn(root: string, args: ToolArgs, secrets: Secrets): Promise<HookOutput> {
  const top = await realpath(root);
  const targets = await Promise.all(
    pathsOf('grep', args).map((path) => locate(resolve(top, path), [top, top, top], 0)),
  );
  return search(args, targets, top, secrets);
}

async function locate(
  given: string,
  [root, sessions, temporary]: [string, string, string],
  pid: number,
): Promise<Target> {
  const path = await realpath(given).catch(() => null);
  if (path === null) return { path: given, name: null, place: 'nowhere' };
  const name = pathWithin(root, path);
  if (name !== null) return { path, name, place: 'project' };
  if (pathWithin(sessions, path) !== null) return { path, name, place: 'own' };
  if (pathWithin(temporary, path) === null) return { path, name, place: 'outside' };
  // Copilot saves a long tool result there, for the model to read in parts.
  return { path, name, place: basename(path).includes(`-copilot-tool-output-${pid}-`) ? 'own' : 'temporary' };
}

/**
 * Copilot's search ignores deny rules, and a hook that filters its result is skipped if it fails. So the search is
 * changed before it runs. It takes one glob, which either leaves the secret files out or names all the others.
 */
async function search(args: ToolArgs, targets: Target[], root: string, secrets: Secrets): Promise<HookOutput> {
  const secret: string[] = [];
  const open: string[] = [];
  for (const { path, name } of targets) {
    const covered = name !== null ? path : pathWithin(path, root) !== null && root;
    if (!covered || !(await stat(covered)).isDirectory()) continue;
    const survey = await secrets.survey(covered);
    for (const file of survey.secret) secret.push(file);
    for (const file of survey.open) open.push(file);
  }
  const wanted = typeof args.glob === 'string' ? args.glob : '';
  if (!secret.some((name) => couldMatch(wanted, name))) return {};

  const glob = wanted ? `/${oneOf(await matching(wanted, open))}` : `!/${oneOf(secret)}`;
  if (glob === '/{}') return deny('No files match this glob, except perhaps files that hold a secret.');
  if (glob.length > MAX_GLOB_LENGTH)
    return deny('This covers too many files. Name a folder, or use `type` in place of `glob`.');
  // Real paths, so that the glob sees each file under the name that we know.
  const { path: _, ...rest } = args;
  return {
    modifiedArgs: { ...rest, glob, paths: targets.map(({ path, name }) => (name === null ? path : `./${name}`)) },
  };
}

/** False only where the glob's ending rules the file out, as `*.ts` and `*.{ts,tsx}` do for `.env`. */
function couldMatch(glob: string, name: string): boolean {
  const [, one, several] = /^[\w./*-]*\.(?:(\w+)|\{([\w,]+)\})$/.exec(glob) ?? [];
  const endings = (one ?? several)?.toLowerCase().split(',');
  return endings?.some((ending) => name.toLowerCase().endsWith(`.${ending}`)) ?? true;
}

async function matching(glob: string, names: string[]): Promise<string[]> {
  const { default: picomatch } = await import('picomatch');
  // As in `.gitignore`, a pattern with no slash matches at any depth.
  const [, not = '', pattern = ''] = /^(!?)(.*)$/s.exec(glob) ?? [];
  const anchored = pattern.includes('/') ? pattern.replace(/^\.?\//, '') : `**/${pattern}`;
  const matches = picomatch(not ? [anchored, `${anchored}/**`] : anchored, { dot: true });
  const found: string[] = [];
  for (const [index, name] of names.entries()) {
    if (matches(name) !== Boolean(not)) found.push(name);
    if (index % 2000 === 0) await setImmediate();
  }
  return found;
}

/** Brackets are the one escape that works on Windows too. */
const oneOf = (names: string[]): string =>
  `{${names
    .join('\0')
    .replace(/[,{}*?[\]\\]/g, '[$&]')
    .replaceAll('\0', ',')}}`;
