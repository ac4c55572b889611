import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { inGit } from '../presence/task-world.ts';
import { setUp } from '../support/setup.ts';
import { gitIn } from '../workspace/repository.ts';

/** What a doctor that passes says of tasks and git. */
async function linesOf(world) {
  const { code, stdout } = await world.run(['doctor']);
  expect(code).toBe(0);
  return stdout.match(/^. (tasks|git) .*\n( .*\n)*/gm).join('');
}

test.each([
  [{ tasks: false }, /^✓ tasks +Off, as "tasks" is false\.\n$/],
  [{ permissions: 'deny' }, /^✓ tasks +Off, as "permissions" is "deny"\.\n$/],
  [{}, /^! tasks .*no sandbox here, so their commands ask.*\n.*use Copilot CLI.*\n$/],
  [{ permissions: 'allow' }, /^! tasks .*run unasked/],
])('doctor says how tasks run with %j', async (teamsConfig, line) => {
  expect(await linesOf(await inGit({ teamsConfig }))).toMatch(line);
});

test('outside git, doctor says that tasks are off', async () => {
  expect(await linesOf(await setUp())).toMatch(/^✓ tasks +Off, as they need git.*\n$/);
});

test('doctor warns that git has nobody to commit as', async () => {
  const world = await inGit();
  gitIn(world.root, { HOME: world.scratch }).git('config', '--unset', 'user.email');
  expect(await linesOf(world)).toMatch(/! git .*no name and email.*\n.*user\.email/);
});

test.skipIf(process.platform === 'win32').each([
  ['2.9.5', true],
  ['2.30.9', true],
  ['2.31.0.windows.1', false],
  ['3.0.0', false],
])('git %s is too old: %s', async (version, isOld) => {
  const world = await inGit();
  const program = `#!/bin/sh\ncase "$*" in *' version') echo 'git version ${version}';; *) PATH='${process.env.PATH}' exec git "$@";; esac\n`;
  writeFileSync(join(world.scratch, 'bin', 'git'), program, { mode: 0o755 });
  expect((await linesOf(world)).includes('older than 2.31')).toBe(isOld);
});
