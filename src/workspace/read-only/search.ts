import assert from 'node:assert';
import { readdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { runProgram } from '../../runtime/spawn.ts';
import { SECOND } from '../../runtime/time.ts';
import { entriesOf } from '../git.ts';
import {
  assertFilesPrintable,
  assertPrintable,
  forEach,
  inside,
  type Place,
  type ProgramCheck,
  wildcard,
} from './files.ts';
import { afterPattern, type Parsed, parseOptions, textsOf } from './options.ts';
import { Repository } from './repository.ts';

/** What grep, rg and `git grep` have in common. */
export const MATCHING = `-e= -i -n -l -c -v -w -o -q -F -P -H -A# -B# -C# -m# --ignore-case --line-number --count
  --files-with-matches --files-without-match --invert-match --word-regexp --only-matching --fixed-strings
  --max-count# --after-context# --before-context#`;
const GREP = `${MATCHING} -r -R -E -I -L -h -s -x --regexp= --recursive --extended-regexp --no-filename --color?
  --include= --exclude= --exclude-dir=`;
/** The options that choose which files rg reads. */
const RG_FILES = `-g= -t= -T= -u -L --glob= --iglob= --type= --type-not= --hidden --no-ignore --no-ignore-vcs --follow
  --max-depth# --no-config`;
const RG = `${MATCHING} ${RG_FILES} -S -s -x -N -I -U -M# --regexp= --files --smart-case --case-sensitive --multiline
  --heading --no-heading --no-filename --with-filename --no-messages --column --count-matches --context# --color=
  --max-columns# --sort= --pcre2 --trim --vimgrep`;

/** Which files a search reads, and whether it follows links. */
interface Scope {
  follows: boolean;
  reads(name: string, path: string): boolean;
  enters(name: string): boolean;
}

const EVERYTHING: Scope = { follows: true, reads: () => true, enters: () => true };

/** Whatever a search of these paths would read may be printed. What it looks for plays no part, or asking would tell. */
export async function assertSearchable(paths: string[], place: Place, scope = EVERYTHING): Promise<void> {
  await assertPrintable(paths, place);
  const reals = await Promise.all(paths.map((path) => inside(path, place)));
  for (const real of reals) if (real && (await stat(real)).isDirectory()) await walk(real, place, scope);
}

async function walk(start: string, place: Place, scope: Scope): Promise<void> {
  const gitFolders: string[] = [];
  for (let level = [start]; level.length > 0; ) {
    const folders: string[] = [];
    const files: string[][] = [];
    await forEach(level, place, async (folder) => {
      const found = await list(folder, scope);
      files.push(found.files);
      await assertPrintable(found.others, place);
      for (const path of found.folders) (/[\\/]\.git$/i.test(path) ? gitFolders : folders).push(path);
    });
    await assertFilesPrintable(files.flat(), place);
    level = folders;
  }
  for (const folder of gitFolders) await walkGitFolder(folder, place, scope);
}

async function list(
  folder: string,
  { follows, reads, enters }: Scope,
): Promise<Record<'files' | 'folders' | 'others', string[]>> {
  const found = { files: [] as string[], folders: [] as string[], others: [] as string[] };
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    assert(!entry.name.includes('\uFFFD'), 'a name is not UTF-8');
    if (entry.isSymbolicLink() && !follows) continue;
    const target = entry.isSymbolicLink() ? await stat(path).catch(() => null) : null;
    assert(!target?.isDirectory() || !enters(entry.name), `${path} is a link to a folder`);
    if (entry.isDirectory() && enters(entry.name)) found.folders.push(path);
    else if (!entry.isDirectory() && reads(entry.name, path)) found[entry.isFile() ? 'files' : 'others'].push(path);
  }
  return found;
}

/** Git's objects are compressed, but not always, so a search may pass through them only if history holds no secret. */
async function walkGitFolder(start: string, place: Place, scope: Scope): Promise<void> {
  const folders = [start];
  let readsObjects = false;
  for (const folder of folders) {
    const found = await list(folder, scope);
    folders.push(...found.folders);
    assert(found.others.length === 0, `${folder} holds a link or a pipe`);
    if (found.files.length === 0) continue;
    const [area] = folder.slice(start.length + 1).split(/[\\/]/);
    assert(/^(?:|objects|refs|logs|hooks|info|worktrees)$/.test(area ?? ''), `${folder} may hold copies of files`);
    readsObjects ||= area === 'objects';
    await forEach(area === 'objects' ? [] : found.files, place, async (path) => {
      assert((await inside(path, place)) && !(await place.secrets.isSecretFile(path)), `${path} holds a secret`);
    });
  }
  if (readsObjects)
    await (await Repository.open({ ...place, cwd: dirname(start), terminal: false })).assertAllPrintable();
}

/** Where GNU's grep and BSD's differ, this takes in what either would read. */
function scopeOf({ options, has, valuesOf }: Parsed): Scope {
  const globs = (option: string): ((name: string) => boolean)[] => valuesOf(option).map(wildcard);
  const [included, excluded, closed] = [globs('--include'), globs('--exclude'), globs('--exclude-dir')];
  const onlyIncluded = options.find(([name]) => name === '--include' || name === '--exclude')?.[0] === '--include';
  const lastInclude = options.findLastIndex(([name]) => name === '--include');
  const overriding = options
    .slice(lastInclude + 1)
    .flatMap(([name, glob]) => (name === '--exclude' ? wildcard(glob) : []));
  return {
    follows: has('-R'),
    enters: (name) => !closed.some((matches) => matches(name)),
    reads: (name, path) =>
      included.some((matches) => matches(name) || matches(path))
        ? !overriding.some((matches) => matches(name))
        : !onlyIncluded && !excluded.some((matches) => matches(name)),
  };
}

export const grep: ProgramCheck = async (args, place, piped) => {
  assert(!place.env.GREP_OPTIONS, 'the environment adds options');
  const parsed = parseOptions(args, GREP);
  const paths = textsOf(afterPattern(parsed));
  if (parsed.has('-r', '-R', '--recursive'))
    return assertSearchable(paths.length ? paths : ['.'], place, scopeOf(parsed));
  assert(piped || paths.length > 0, 'waits for input');
  return assertPrintable(paths, place);
};

/** Only rg knows its ignore rules, so it is asked which files it would read. */
export const rg: ProgramCheck = async (args, place, piped) => {
  const parsed = parseOptions(args, RG);
  assert(!place.env.RIPGREP_CONFIG_PATH || parsed.has('--no-config'), 'a config file may add options');
  const paths = textsOf(afterPattern(parsed));
  if (parsed.has('--files') && !parsed.has('-L', '--follow'))
    return forEach(paths, place, (path) => inside(path, place));
  // PowerShell attaches no pipe where there is nothing to pass on.
  if (piped && paths.length === 0 && !parsed.has('--files') && !place.windows) return;
  await assertPrintable(paths, place);
  const choosing = new Set(RG_FILES.split(/[=#\s]+/));
  const options = parsed.options
    .filter(([name]) => choosing.has(name))
    .flatMap(([name, value]) => (new RegExp(`${name}[=#]`).test(RG_FILES) ? [name, value] : name));
  const listing = await runProgram(['rg', '--files', '--null', ...options, '--', ...paths], 10 * SECOND, {
    cwd: place.cwd,
    env: place.env,
  });
  assert(listing && !listing.stdout.includes('\uFFFD'), 'rg did not list its files');
  // It also fails, having listed the rest, if one of the paths is missing.
  assert(listing.code === 0 || listing.code === 1 || (listing.code === 2 && listing.stdout), 'rg failed');
  return (parsed.has('-L', '--follow') ? assertPrintable : assertFilesPrintable)(entriesOf(listing.stdout), place);
};
