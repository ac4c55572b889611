import assert from 'node:assert';
import { asLines } from '../git.ts';
import type { Argument } from '../shell.ts';
import { exists, forEach, inside, type Place, type ProgramCheck, pathFrom } from './files.ts';
import { afterPattern, type Parsed, parseOptions, textsOf } from './options.ts';
import { Repository, type Version } from './repository.ts';
import { MATCHING } from './search.ts';

/** For `log` only, which passes over a ref to a blob. `show` and `diff` would print it. */
const MANY_REFS = '--all --branches? --tags? --remotes?';
/** Options that decide which commits or files are shown. Our own listing of those is given the same. */
const CHOOSING = `-# -n# --max-count# --skip# --since= --until= --after= --before=
  --author= --committer= --grep= -i --merges --no-merges --first-parent --follow --reverse --topo-order --date-order
  --graph --cached --staged --merge-base --diff-filter= -M? --find-renames? --no-renames`;
const SUMMARIES = '--stat? --shortstat --numstat --name-only --name-status -s --no-patch';
const PATCHES = '-p -u --patch -U? --unified? --word-diff? -W --function-context --check';
const LOOKS = `--oneline --format? --pretty? --date= --decorate? --no-decorate --abbrev-commit --color? --no-color
  --summary -w -b --ignore-all-space --no-ext-diff --no-textconv --left-right`;
const HISTORY = [CHOOSING, SUMMARIES, PATCHES, LOOKS].join(' ');
const namesIn = (listed: string): string[] => listed.split(/\s+/).map((one) => one.replace(/(?<!^-)[=#?]$/, ''));

const RAW = ['--raw', '-z', '--no-abbrev', '--no-relative', '--no-ext-diff', '--no-textconv', '--no-color'];
const RAW_COMMITS = [...RAW, '--format='];
const RAW_CHANGE = /:(\d{6}) (\d{6}) (\w+) (\w+) (?:[RC]\d*\0([^\0]+)|[A-Z]\d*)\0([^\0]+)\0/g;

type GitCheck = (args: Argument[], repository: Repository) => Promise<unknown>;

function parse(args: Argument[], listed: string): Parsed {
  const parsed = parseOptions(args, listed);
  // These placeholders start gpg.
  assert(!parsed.valuesOf('--format', '--pretty', '--sort').some((one) => /%[-+ ]?G|signature/.test(one)), 'verifies');
  return parsed;
}

async function assertInside(paths: string[], place: Place): Promise<void> {
  await forEach(paths, place, (path) => {
    const plain = path.replace(/^:(?:[!^]|\(exclude\))/, '');
    assert(!plain.startsWith(':'), `${path} is not a plain path`);
    return inside(plain, place);
  });
}

/** Tells revisions from paths as git does. Each revision must be a commit: a blob or a tree has no name to judge by. */
async function operandsOf({ operands, beforeDashes }: Parsed, repository: Repository): Promise<[string[], string[]]> {
  const words = textsOf(operands);
  const there = await Promise.all(words.map((word) => exists(pathFrom(repository.place.cwd, word))));
  const split = beforeDashes ?? (there.includes(true) ? there.indexOf(true) : words.length);
  const [revisions, paths] = [words.slice(0, split), words.slice(split)];
  await assertInside(paths, repository.place);
  assert(!revisions.some((one) => /[:\s]/.test(one)), 'not a plain revision');
  const ends = revisions.flatMap((one) => one.replace(/^\^|\^[!@]$/g, '').split(/\.{2,3}/)).filter(Boolean);
  if (ends.length > 0) {
    const types = await repository.run(['cat-file', '--batch-check=%(objecttype)'], `${ends.join('^{}\n')}^{}\n`);
    // Git refuses a revision that it does not know, unless it can take it for a pattern of paths.
    const isKnown = (type: string): boolean => type === 'commit' || /^[^*?[\\]* missing$/.test(type);
    assert(types.split('\n').every(isKnown), 'not a commit');
  }
  return [revisions, paths];
}

/** Both sides of every change that a command would show, as git itself lists them. */
async function changed(listing: string[], repository: Repository): Promise<Version[]> {
  const output = await repository.run(listing);
  assert(!/(?:^|[\0\n])::\d{6}/.test(output), 'a merge is under way');
  // The working tree's version has an id of zeros, and a submodule's id is a commit.
  const blob = (id: string, mode = ''): string | null => (/^0+$/.test(id) || mode === '160000' ? null : id);
  return [...output.matchAll(RAW_CHANGE)].flatMap(([, oldMode, mode, oldId = '', id = '', oldName, name = '']) => [
    { name: oldName ?? name, id: blob(oldId, oldMode) },
    { name, id: blob(id, mode) },
  ]);
}

function choosing({ options }: Parsed, without: string[] = []): string[] {
  const names = namesIn(`${CHOOSING} ${MANY_REFS}`).filter((name) => !without.includes(name));
  return options
    .filter(([name]) => names.includes(name))
    .map(([name, value]) => {
      if (name === '--graph') return '--topo-order';
      if (name === '-#') return `-${value}`;
      return name.startsWith('--') && (value || `${CHOOSING} `.includes(`${name}=`))
        ? `${name}=${value}`
        : name + value;
    });
}

const showsPatch = ({ has }: Parsed, byDefault: boolean): boolean =>
  has(...namesIn(PATCHES)) || (byDefault && !has(...namesIn(SUMMARIES)));

const log: GitCheck = async (args, repository) => {
  const parsed = parse(args, `${HISTORY} ${MANY_REFS} -S= -G=`);
  const [revisions, paths] = await operandsOf(parsed, repository);
  // A search tells whether its text is in any version that it passes, however few commits it then shows.
  const searches = parsed.has('-S', '-G');
  if (!searches && !showsPatch(parsed, false)) return;
  const options = choosing(parsed, searches ? ['-#', '-n', '--max-count', '--skip', '--diff-filter'] : []);
  const listing = ['log', ...RAW_COMMITS, ...options, ...revisions, '--', ...paths];
  await repository.assertPrintable(await changed(listing, repository));
};

const diff: GitCheck = async (args, repository) => {
  const parsed = parse(args, `${HISTORY} --quiet --exit-code`);
  const [revisions, paths] = await operandsOf(parsed, repository);
  const betweenCommits = revisions.length === 2 || revisions[0]?.includes('..');
  assert(revisions.length <= 2 && !revisions.some((one) => one.endsWith('^@')), 'a combined diff');
  if (!betweenCommits) await repository.assertComparable();
  const listing = ['diff', ...RAW, ...choosing(parsed), ...revisions, '--', ...paths];
  // To tell whether anything differs but white space, git makes the patch.
  if (showsPatch(parsed, true) || parsed.has('--quiet', '--exit-code', '-w', '-b', '--ignore-all-space'))
    await repository.assertPrintable(await changed(listing, repository));
};

/** A file as it was: `HEAD~1:src/a.ts`. */
async function versionAt(revision: string, name: string, repository: Repository): Promise<Version> {
  assert(/^[\w@~^./-]+$/.test(revision) && !/^\.\.?\/|\n/.test(name), 'not a plain revision and path');
  // From a tree below the top, the path would not be the file's whole name.
  const found = await repository.run(['cat-file', '--batch-check'], `${revision}^{commit}:${name}\n`);
  const id = /^(\w+) blob \d+$/.exec(found)?.[1];
  assert(id, `${name} is not a file`);
  return { name, id };
}

const show: GitCheck = async (args, repository) => {
  const parsed = parse(args, HISTORY);
  const files = textsOf(parsed.operands).map((one) => /^([^:]+):(.+)$/s.exec(one));
  if (parsed.beforeDashes === null && files.length > 0 && files.every((file) => file !== null)) {
    const versions = files.map(([, revision = '', name = '']) => versionAt(revision, name, repository));
    return repository.assertPrintable(await Promise.all(versions));
  }
  const [revisions, paths] = await operandsOf(parsed, repository);
  if (!showsPatch(parsed, true)) return;
  assert(!parsed.has('--diff-filter', '--follow'), 'our listing would count merges differently');
  const listing = ['show', ...RAW_COMMITS, '--diff-merges=separate', ...choosing(parsed), ...revisions, '--', ...paths];
  return repository.assertPrintable(await changed(listing, repository));
};

/** It prints the file as it is now, but passes through each earlier version. */
const blame: GitCheck = async (args, repository) => {
  const paths = textsOf(parse(args, '-L= -w -s -e -l --date= --porcelain --line-porcelain').operands);
  assert(paths.length === 1, 'not one file');
  await assertInside(paths, repository.place);
  const indexed = await repository.indexed(paths);
  assert(indexed.length === 1 && paths[0]?.endsWith(indexed[0]?.name.split('/').at(-1) ?? ''), 'not one file');
  await repository.assertComparable();
  const earlier = await changed(['log', ...RAW_COMMITS, '--follow', '--', ...paths], repository);
  await repository.assertPrintable([...indexed, ...earlier]);
};

const grep: GitCheck = async (args, repository) => {
  const parsed = parse(args, `${MATCHING} -E -I -h -L -W -p --cached --heading --break --color? --no-color`);
  const paths = textsOf(afterPattern(parsed));
  const doubtful = paths.slice(0, paths.length - parsed.operands.length + (parsed.beforeDashes ?? Infinity));
  assert(parsed.beforeDashes !== 0 || parsed.has('-e'), 'the pattern comes after --');
  // Git takes a word for a revision if it can.
  const input = asLines(doubtful);
  const types = input && (await repository.run(['cat-file', '--batch-check'], input));
  assert(!types || types.split('\n').every((type) => type.endsWith(' missing')), 'searches a revision');
  await assertInside(paths, repository.place);
  const files = await repository.indexed(paths);
  assert(!files.some(({ isSubmodule }) => isSubmodule), 'may search a submodule');
  await repository.assertPrintable(files);
};

const status: GitCheck = async (args, repository) => {
  const { operands } = parse(args, '-s -b -u? --short --branch --porcelain? --untracked-files? --ignored? --long');
  await assertInside(textsOf(operands), repository.place);
  await repository.assertComparable();
};

/** A command that prints only names, of commits or files. */
const naming =
  (listed: string): GitCheck =>
  (args, repository) =>
    operandsOf(parse(args, listed), repository);

/** A command that lists, unless it is given a name, which it would then create. */
const listing =
  (listed: string): GitCheck =>
  async (args) => {
    const { operands, has } = parse(args, listed);
    assert(operands.length === 0 || has('--list', '-l', '--contains', '--merged', '--no-merged'), 'creates');
  };

const REFS = '--list --contains --merged --no-merged --sort= --format=';
const SUBCOMMANDS = new Map<string, GitCheck>(
  Object.entries({
    log,
    diff,
    show,
    blame,
    grep,
    status,
    branch: listing(`${REFS} -a -r -v --all --remotes --verbose --show-current --no-color`),
    tag: listing(`${REFS} -l`),
    remote: listing(''),
    stash: async (args) => assert(textsOf(args).join(' ') === 'list', 'changes the stash'),
    shortlog: naming('-s -n -e --summary --numbered --all --no-merges --since= --until='),
    describe: naming('--tags --always --long --abbrev?'),
    'merge-base': naming('--is-ancestor'),
    'rev-list': naming('-# -n# --max-count# --count --all --left-right --no-merges --first-parent --since='),
    'rev-parse': naming('--abbrev-ref --short? --verify --show-toplevel --is-inside-work-tree'),
    'ls-tree': naming('-r -d --name-only'),
    'ls-files': (args, { place }) =>
      assertInside(textsOf(parse(args, '-c -o --cached --others --exclude-standard').operands), place),
  } satisfies Record<string, GitCheck>),
);

/** An alias cannot replace one of git's own commands, so these names mean what they say. */
export const git: ProgramCheck = async (args, place, piped) => {
  const [first, second] = args;
  if (first?.value === '--no-pager' || first?.value === '-P')
    return git(args.slice(1), { ...place, terminal: false }, piped);
  if (first?.value === '-C' && second && !second.isGlob) {
    const cwd = await inside(second.value, place);
    assert(cwd, `${second.value} is missing`);
    return git(args.slice(2), { ...place, cwd }, piped);
  }
  const check = SUBCOMMANDS.get(first?.value ?? '');
  assert(check && !first?.isGlob, 'not a listed command');
  return check(args.slice(1), await Repository.open(place));
};
