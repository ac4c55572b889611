import assert from 'node:assert';
import { realpath, stat } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import type { Permission } from '../agent/agent.ts';
import { SECOND, sleep, within } from '../runtime/time.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Decision } from './grants.ts';
import { exists, forEach, inside, isAttached, type Place, pathFrom } from './read-only/files.ts';
import { textsOf } from './read-only/options.ts';
import { checkReadOnly } from './read-only/programs.ts';
import { assertSearchable } from './read-only/search.ts';
import { commandsOf, type SimpleCommand } from './shell.ts';

type Allowance = Omit<Decision, 'asked'>;

export interface Rules {
  root: string;
  /** The folder of the files that were attached in the job's thread. */
  attached?: string;
  secrets: Secrets;
  env: NodeJS.ProcessEnv;
  /** ACP does not name the shell. On Windows it may be PowerShell, cmd or bash, so a line must mean the same to all. */
  windows: boolean;
  patterns: string[];
  /** Who has allowed exactly this command for good. */
  grantedBy(command: string): string | undefined;
}

/** The shell that would run a line. */
interface Shell {
  /** Where it starts. Null if that is not known. */
  cwd: string | null;
  /** It is new for each line, and has no terminal. Otherwise it may stay where a `cd` leaves it. */
  fresh: boolean;
}

const DEADLINE_MS = 10 * SECOND;
const SETTLING_MS = 500;
const READ_ONLY: Allowance = { allowed: true, by: null, how: 'read-only' };

/** Decides which of an agent's tool calls need no approver. */
export class Policy {
  /** Some line that we have not followed may have left the agent's shell in another folder. */
  #strayed = false;
  #mayHaveChanged = false;

  constructor(
    private readonly rules: Rules,
    private readonly isCopilot: boolean,
  ) {}

  async allowance(call: Permission, attached?: string): Promise<Allowance | null> {
    const by = call.kind === 'command' && this.rules.grantedBy(call.detail);
    const allowance: Allowance | null = by
      ? { allowed: true, by, how: 'always' }
      : await this.#judge(call, { ...this.rules, attached });
    this.#mayHaveChanged = allowance?.how !== 'read-only';
    if (by || !allowance)
      this.#strayed ||= call.kind.startsWith('command') && /\b(?:cd|pushd|popd|set-location)\b/i.test(call.detail);
    return allowance;
  }

  async #judge(call: Permission, rules: Rules): Promise<Allowance | null> {
    // Calls that were made together each start as soon as they are allowed, so an approved edit may still be under way.
    if (this.#mayHaveChanged) await sleep(SETTLING_MS);
    const fresh = this.isCopilot;
    if (call.kind === 'command') {
      const cwd = call.cwd ?? (this.#strayed && !fresh ? null : '.');
      return allowanceToRun(call.detail, { cwd, fresh }, rules);
    }
    const paths = call.kind === 'other' ? call.reads : call.kind === 'read' && [call.detail];
    if (!paths || paths.length === 0) return null;
    if ((await Promise.all(paths.map((path) => isAttached(path, rules.attached)))).every(Boolean)) return READ_ONLY;
    // Copilot's own tools do not ask to read the project, so such a request is for something else.
    return this.isCopilot ? null : allowanceToRead(paths, rules);
  }
}

/** Whatever goes wrong in a check, or takes too long, is a doubt, and then an approver is asked. */
async function unlessInDoubt(rules: Rules, check: (place: Place) => Promise<Allowance>): Promise<Allowance | null> {
  const over = new AbortController();
  const checked = realpath(rules.root).then((root) => check({ ...rules, root, cwd: root, signal: over.signal }));
  const allowance = await within(DEADLINE_MS, checked).catch(() => null);
  over.abort();
  return allowance ?? null;
}

/** Allows an agent's own tool to view or search these files and folders, if all that is in them is ordinary. */
export function allowanceToRead(paths: string[], rules: Rules): Promise<Allowance | null> {
  return unlessInDoubt(rules, async (place) => {
    // A tool may take a path that is not there for a glob, a URL or the home folder.
    await forEach(paths, place, async (path) => assert(await inside(path, place), `${path} is missing`));
    // It may also drop `link/..` before it follows the link.
    assert(!paths.some((path) => path.split(/[\\/]/).includes('..')), 'not a plain path');
    await assertSearchable(paths, place);
    return READ_ONLY;
  });
}

/** Allows a command line if each of its commands only reads, or has a standing approval. */
export function allowanceToRun(line: string, shell: Shell, rules: Rules): Promise<Allowance | null> {
  return unlessInDoubt(rules, async (start) => {
    // The backslashes in this one path would not pass as a plain word.
    const toRoot = ['', '"'].flatMap((quote) =>
      [' && ', '; '].map((next) => `cd ${quote}${start.root}${quote}${next}`),
    );
    const opening =
      (rules.windows && /^[\w :\\/.-]+$/.test(start.root) && toRoot.find((one) => line.startsWith(one))) || '';
    const commands = commandsOf(line.slice(opening.length), rules.windows);
    assert(commands, 'not a plain line');
    let cwd = shell.cwd === null ? null : await inside(shell.cwd, start);
    const standing: Allowance[] = [];
    for (const command of commands) {
      if (command.words[0]?.value === 'cd') {
        cwd = await folderAfter(command, cwd, start);
        assert(cwd === start.root || (shell.fresh && !rules.windows), 'the shell would stay elsewhere');
        continue;
      }
      assert(cwd, "the shell's folder is not known");
      const place = { ...start, cwd, terminal: !shell.fresh, changing: standing.length > 0 };
      const approval = await standingApproval(command, place, rules);
      if (approval) standing.push(approval);
      else await checkReadOnly(command, place);
    }
    if (standing.length === 0) return READ_ONLY;
    const patterns = [...new Set(standing.flatMap((one) => one.patterns ?? []))];
    const by = standing.find((one) => one.by)?.by ?? null;
    return { allowed: true, by, how: by ? 'always' : 'pattern', ...(patterns.length > 0 && { patterns }) };
  });
}

/** Only a `cd` that is sure to run and to succeed, so that the folder of what follows is known. */
async function folderAfter({ words, leads }: SimpleCommand, cwd: string | null, place: Place): Promise<string> {
  const [, target, ...more] = words;
  assert(leads && target && !target.isGlob && more.length === 0, 'not a plain cd');
  assert(/^[^-+]/.test(target.value) && !target.value.split('/').includes('..'), 'not a plain cd');
  assert(isAbsolute(target.value) || (cwd && !place.env.CDPATH), 'the folder is not known');
  const real = await inside(target.value, { ...place, cwd: cwd ?? place.root });
  assert(real && (await stat(`${real}/.`)).isDirectory(), `${target.value} is no folder`);
  return real;
}

async function standingApproval({ text, words }: SimpleCommand, place: Place, rules: Rules): Promise<Allowance | null> {
  // In another folder, `npm test` is another command.
  if (place.cwd !== place.root || words.some(({ isGlob }) => isGlob)) return null;
  const by = rules.grantedBy(text) ?? rules.grantedBy(text.replace(/ 2>&1$/, ''));
  if (by) return { allowed: true, by, how: 'always' };
  const given = textsOf(words);
  for (const pattern of rules.patterns) {
    const fixed = textsOf(commandsOf(pattern, false)?.[0]?.words ?? []);
    if (!matches(fixed, given)) continue;
    const chosen = given.filter((word) => !fixed.includes(word));
    await forEach(
      chosen.flatMap((word) => [word, word.replace(/^[^=]*=|^-\w/, '')]),
      place,
      (word) => assertOrdinary(word, place),
    );
    return { allowed: true, by: null, how: 'pattern', patterns: [pattern] };
  }
  return null;
}

/** A `*` stands for any number of whole arguments. */
function matches([first, ...pattern]: string[], words: string[]): boolean {
  if (first === undefined) return words.length === 0;
  if (first !== '*') return first === words[0] && matches(pattern, words.slice(1));
  return [...words, ''].some((_, taken) => matches(pattern, words.slice(taken)));
}

/** An argument that a `*` stands for names no secret file, and no place outside the workspace. */
async function assertOrdinary(word: string, place: Place): Promise<void> {
  // A URL has a colon before its first slash. So has a path on Windows, after a drive's letter.
  const isPath = /^(?:[^:]*|[a-z]:)[\\/]/i.test(word);
  if (!isPath && !(await exists(pathFrom(place.cwd, word)))) return;
  const real = await inside(word, place);
  assert(!real || !(await place.secrets.isSecretFile(pathFrom(place.cwd, word))), `${word} holds a secret`);
}
