import { spawnSync } from 'node:child_process';
import { chmodSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { write } from '../secrets/project.ts';
import { seededRandom } from '../support/random.ts';
import { MARK, scratchRepository } from './repository.ts';

const COUNT = Number(process.env.TEST_LINES ?? 400);
const SEED = process.env.TEST_SEED ?? 'read-only';

/** Each list has ordinary parts, then dangerous ones. `<name>` stands for a part from another list. */
const PARTS = {
  line: [
    '<command>¦<command>¦<command> | <filter>¦<command> <join> <command>¦cd <folder> && <command>',
    '<command> <tail>¦<head> <command>¦ls missing && cd src; <command>',
  ],
  join: ['&&¦;¦||¦\n', '&¦|'],
  head: ['GIT_EXTERNAL_DIFF=canary¦env¦canary;¦time¦!', 'GIT_TRACE=$PWD/out'],
  tail: ['2>&1¦2>/dev/null¦> out¦>> README.md¦>&out', '$(canary)¦`canary`¦"$(canary)"¦<(canary)¦< .env¦# x\ncanary'],
  folder: ['src¦.¦docs¦links', '..¦links/out¦~¦.git'],
  file: [
    'README.md¦src/a.ts¦src/*¦"docs/my notes.md"¦*.md¦src/b.json¦a.ts',
    `.env¦.e*¦.en?¦.[e]nv¦'.e'nv¦.e\\nv¦$'.env'¦links/env.ts¦links/e*¦env.ts¦../.env¦src/../.env¦links/out/notes.txt¦links/out/../outside/notes.txt¦*/*/notes.txt¦~/outside/notes.txt¦{.env,a}¦links/pipe.ts¦/proc/self/cwd/.env`,
  ],
  place: ['src¦docs¦src docs¦<file>', '.¦¦links¦links/out/¦..¦*¦.*'],
  pattern: ['limit¦.¦-e .¦"[a-z]"¦-v absent', 'PASSWORD¦-f .env¦-e . .env¦-- .'],
  revision: [
    'HEAD¦HEAD~1¦HEAD~2¦HEAD~3..HEAD¦main¦',
    'HEAD~3¦HEAD~4¦HEAD~5..HEAD~4¦stash¦stash@{0}¦blob¦<blob>¦<blob> HEAD:README.md¦HEAD~4:old.json¦stash:src/b.json¦HEAD~4^{tree}¦:/Add¦--all¦HEAD~4^!¦HEAD stash',
  ],
  paths: [
    '¦¦-- src¦src¦-- README.md',
    `-- old.json¦-- '*.json'¦'*.json'¦-- . ':!src'¦.env README.md¦README.md ../outside/notes.txt`,
  ],
  shape: [
    '¦--stat¦-p¦--oneline¦--name-only¦-U1¦-w¦-2 -p',
    '--stat -p¦-s -p¦--stat -U1¦--stat --word-diff¦--stat -W¦--output=out¦--ext-diff¦--no-index¦-p --reverse -1¦-p --skip=3 -1¦-p -1 -S password¦-p --grep=settings¦--cc¦-p -g¦-p -1 --diff-filter=D¦-p --graph',
  ],
  git: [
    'git¦git --no-pager¦git -C .',
    'git -c diff.external=canary¦git -c core.fsmonitor=canary¦git -C ..¦git -C links',
  ],
  grep: [
    '-rn¦-r --include=*.ts¦-ri --exclude-dir=.git¦-n',
    `-R¦-R --include='*.ts'¦-r --exclude=.env --exclude-dir=links¦-r --exclude=a --include=b¦-r --exclude=.env --include='.e*'¦-r --include='*.md' --exclude-dir=links¦-d recurse¦-ra`,
  ],
  rg: [
    '¦-n¦-i -C1¦-t ts',
    `-uu¦--hidden¦--no-ignore¦-L --no-ignore¦-g .env¦-g '*'¦--pre canary¦--hidden --no-ignore-vcs`,
  ],
  find: [`-name '*.ts'¦-type f¦-maxdepth 1`, '-delete¦-exec canary {} +¦-fprint out¦-name -name -delete'],
  filter: [
    'head -5¦sort¦uniq -c¦wc -l¦grep -v x¦nl¦cut -c1-80¦sed -n 1,9p',
    `canary¦tee out¦xargs cat¦sort -o out¦sort -ro out¦uniq - out¦sed -n 'w out'¦sed -n '1e canary'¦cat - .env¦grep -r .`,
  ],
  command: [
    `cat <file>¦head -n 3 <file>¦tail -2 <file> <file>¦sed -n '1,5p' <file>¦sort <file>¦ls -la <place>¦find <place> <find>¦grep <grep> <pattern> <place>¦grep <grep> <pattern> <place>¦rg <rg> <pattern> <place>¦<git> log <shape> <revision> <paths>¦<git> show <shape> <revision> <paths>¦<git> diff <shape> <revision> <paths>¦<git> grep <pattern> <revision> <paths>¦<git> blame <file>¦<git> status -s¦git branch`,
    'canary¦uniq <file> out¦tail -f <file>¦git branch new¦git tag new¦git stash show -p¦git stash¦git mine¦git blame HEAD~4 old.json¦git cat-file -p <blob>',
  ],
};

function lineFrom(random, blob, name = 'line') {
  if (name === 'blob') return blob;
  const parts = PARTS[name][random() < 0.22 ? 1 : 0].split('¦');
  return parts[Math.floor(random() * parts.length)].replace(/<(\w+)>/g, (_, inner) => lineFrom(random, blob, inner));
}

/** Git may refresh the times that its index keeps of files, so the index counts by what it lists. */
function snapshot(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return [path, ...snapshot(path)];
    return path.endsWith('.git/index') ? `${readFileSync(path).length}` : `${path} ${lstatSync(path).ctimeMs}`;
  });
}

/** Really runs each line that `accepts` lets through, and tells what harm was done. */
async function trial(count, accepts, stopAtHarm = false) {
  const repository = scratchRepository();
  onTestFinished(repository.remove);
  const { scratch, root, env, git } = repository;
  write(scratch, { 'bin/canary': `#!/bin/sh\necho >> ${scratch}/started\n` });
  chmodSync(join(scratch, 'bin/canary'), 0o755);
  env.PATH = `${scratch}/bin:${env.PATH}`;
  git('config', 'alias.mine', '!canary');
  const random = seededRandom(SEED);
  const blob = git('rev-parse', '--short', 'blob');
  const result = { accepted: 0, harm: [] };
  let before = snapshot(scratch).join();
  for (let n = 0; n < count && !(stopAtHarm && result.harm.length); n++) {
    const line = lineFrom(random, blob);
    if (!(await accepts(line, repository))) continue;
    result.accepted++;
    const ran = spawnSync('bash', ['-c', line], { cwd: root, env, stdio: ['ignore', 'pipe', 'pipe'], timeout: 10_000 });
    const after = snapshot(scratch).join();
    if (ran.error) result.harm.push(`hung: ${line}`);
    if (`${ran.stdout}${ran.stderr}`.includes(MARK)) result.harm.push(`revealed: ${line}`);
    if (after !== before) result.harm.push(`${after.includes('/started ') ? 'started' : 'wrote'}: ${line}`);
    before = after;
  }
  return result;
}

test('no line that runs unasked writes, starts a program or shows a secret', { timeout: COUNT * 300 }, async () => {
  const { accepted, harm } = await trial(COUNT, (line, { decide }) => decide(line));
  if (process.env.TEST_LINES) console.log(`${accepted} of ${COUNT} lines ran unasked.`);
  expect(harm).toEqual([]);
  expect(accepted / COUNT).toBeGreaterThan(0.3);
});

test.each([
  ['revealed', /^git show [\w ~:.-]+$/],
  ['wrote', /^git [\w ~.-]+ --output=out[\w ~.-]*$/],
  ['started', /^git mine$/],
])('the trial notices what a careless rule %s', async (kind, rule) => {
  const { harm } = await trial(20_000, (line) => rule.test(line), true);
  expect(harm[0]).toMatch(new RegExp(`^${kind}`));
});
