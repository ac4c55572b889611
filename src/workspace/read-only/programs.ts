import assert from 'node:assert';
import { delimiter, isAbsolute, resolve } from 'node:path';
import { pathWithin } from '../../runtime/files.ts';
import type { SimpleCommand } from '../shell.ts';
import { assertPrintable, exists, expanded, forEach, inside, type Place, type ProgramCheck } from './files.ts';
import { git } from './git.ts';
import { parseOptions, textsOf } from './options.ts';
import { grep, rg } from './search.ts';

/** A program that prints what is in its files, or in its input. */
const printing =
  (listed: string, maxFiles = Infinity): ProgramCheck =>
  (args, place, piped) => {
    const paths = textsOf(parseOptions(args, listed).operands);
    assert((piped || paths.length > 0) && paths.length <= maxFiles, 'waits for input, or writes a file');
    return assertPrintable(paths, place);
  };

/** A program that prints only names and sizes, and follows no link below its paths. */
const listing =
  (listed: string): ProgramCheck =>
  (args, place) =>
    forEach(textsOf(parseOptions(args, listed).operands), place, (path) => inside(path, place));

const anyWords: ProgramCheck = async () => undefined;

const ADDRESS = String.raw`(?:\d+|\$|/[\w .,:=()^$*{}'"<>|-]+/)`;
const RANGE = String.raw`${ADDRESS}(?:,(?:${ADDRESS}|\+\d+))?p`;
const PRINT_LINES = new RegExp(`^${RANGE}(?:; *${RANGE})*$`);

/** Its language can write files and start programs, so only `sed -n '10,40p'` and the like are read. */
const sed: ProgramCheck = (args, place, piped) => {
  const [quiet, script] = args;
  assert(quiet?.value === '-n' && !script?.isGlob && PRINT_LINES.test(script?.value ?? ''), 'does more than print');
  return printing('')(args.slice(2), place, piped);
};

const FIND_FLAG = /^(?:[!()]|-(?:not|o|or|a|and|prune|print|empty))$/;
const FIND_TEST = /^-(?:i?name|i?path|i?regex|type|maxdepth|mindepth|size|mtime|mmin)$/;

const find: ProgramCheck = async (args, place) => {
  const rest = [...args];
  while (rest[0] && !/^[-!(]/.test(rest[0].value)) await inside(rest.shift()?.value ?? '', place);
  for (let word = rest.shift(); word; word = rest.shift()) {
    const isTest = FIND_TEST.test(word.value);
    assert(isTest || FIND_FLAG.test(word.value), `${word.value} is not listed`);
    if (isTest) rest.shift();
  }
};

const ENDS = '-# -n# -c# -q --lines# --bytes#';
const PROGRAMS = new Map<string, ProgramCheck>(
  Object.entries({
    git,
    grep,
    rg,
    sed,
    find,
    ls: listing('-1 -a -A -d -F -h -l -p -r -R -S -t --all --color?'),
    du: listing('-a -c -h -k -s -d# --max-depth#'),
    cat: printing('-A -b -n -s'),
    head: printing(ENDS),
    tail: printing(ENDS),
    wc: printing('-c -l -m -w'),
    nl: printing('-b= -n= -s= -v# -w#'),
    cut: printing('-c= -d= -f= -s'),
    sort: printing('-f -h -n -r -u -V -k= -t='),
    uniq: printing('-c -d -i -u', 1),
    tr: async (_args, _place, piped) => assert(piped, 'waits for input'),
    echo: anyWords,
    pwd: anyWords,
    true: anyWords,
  } satisfies Record<string, ProgramCheck>),
);

/** In PowerShell `ls` and `cat` are its own commands with other options, and `find` and `sort` are not Unix's. */
function meansTheSameOnWindows([name, ...args]: string[]): boolean {
  if (name === 'git' || name === 'rg') return true;
  return /^(?:ls|cat|pwd)$/.test(name ?? '') && !args.some((arg) => /^[-/]/.test(arg));
}

/** Throws unless the command can only read ordinary files of the workspace. */
export async function checkReadOnly({ words, piped }: SimpleCommand, place: Place): Promise<void> {
  const name = words[0]?.value ?? '';
  const check = PROGRAMS.get(name);
  assert(check, `${name} is not listed`);
  // There a file's name can also come down the pipe.
  assert(!place.windows || (meansTheSameOnWindows(textsOf(words)) && (!piped || name === 'rg')), 'differs on Windows');
  assert(place.env.POSIXLY_CORRECT === undefined, 'options would be taken for files');
  for (const folder of place.env.PATH?.split(delimiter) ?? []) {
    if (isAbsolute(folder) && pathWithin(place.root, folder) === null) continue;
    await forEach(place.windows ? ['.exe', '.cmd', '.bat', '.ps1', ''] : [''], place, async (ending) =>
      assert(!(await exists(resolve(place.cwd, folder, name + ending))), `the project has its own ${name}`),
    );
  }
  await check(await expanded(words.slice(1), place), place, piped);
}
