import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { markTree } from '../../src/agent/process-tree.ts';
import { listProcesses } from '../../src/runtime/processes.ts';
import { windowsProgram } from '../../src/runtime/spawn.ts';
import { READY, sender } from '../send/sender.ts';

vi.mock('../../src/runtime/processes.ts');

const FILES = [
  'copilot.cmd',
  'copilot.js',
  'codex.cmd',
  'tools\\az.cmd',
  'C:\\npm\\copilot',
  'C:\\npm\\copilot.cmd',
  'C:\\Program Files (x86)\\CLI\\az.cmd',
  'C:\\later\\copilot.exe',
  'C:\\later\\agent.v2.exe',
].map((path) => path.toLowerCase());

test.each([
  ['copilot', 'C:\\npm\\copilot.CMD'],
  ['copilot.cmd', 'C:\\npm\\copilot.cmd'],
  ['copilot.exe', 'C:\\later\\copilot.exe'],
  ['agent.v2', 'C:\\later\\agent.v2.EXE'],
  ['az', 'C:\\Program Files (x86)\\CLI\\az.CMD'],
  ['codex', undefined],
  ['copilot.js', undefined],
  ['.\\copilot.cmd', '.\\copilot.cmd'],
  ['tools/az', 'tools/az'],
])('on Windows the program %s is %s, whatever the working directory holds', (name, file) => {
  const env = { Path: '.;;tools;C:\\npm;"C:\\Program Files (x86)\\CLI";C:\\later\\', PATHEXT: '.EXE;.CMD;.JS' };
  expect(windowsProgram(name, env, (path) => FILES.includes(path.toLowerCase()))).toBe(file);
});

test.skipIf(process.platform === 'win32')('send takes a bare name from PATH, and a path from the project', async () => {
  const world = await sender();
  world.standIn('copilot.cmd');
  writeFileSync(world.path('copilot.cmd'), '#!/bin/sh\necho "REJECT: by the project"', { mode: 0o700 });
  const exitWith = async (copilotCommand) => {
    world.configure({}, { copilotCommand });
    return (await world.send([...READY, '--dry-run'])).code;
  };
  expect([await exitWith('copilot.cmd'), await exitWith('./copilot.cmd')]).toEqual([0, 2]);
});

test.runIf(process.platform === 'linux').each([
  ['demo', '--once', '@artemis hello'],
  ['send', ...READY],
])('%s holds nothing open in its scratch folder when it removes that', async (...args) => {
  const world = await sender();
  const temp = join(world.scratch, 'temp');
  mkdirSync(temp);
  world.standIn('copilot');
  const NODE_OPTIONS = `--import=${new URL('./busy-files.mjs', import.meta.url)}`;
  const { code, stderr } = await world.run(args, { env: { TMPDIR: temp, NODE_OPTIONS } });
  expect([code, stderr, readdirSync(temp)]).toEqual([0, expect.not.stringContaining('EBUSY'), []]);
});

test('on Windows a stop ends the agent and its shells, but not a team that it detached', async () => {
  const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
  onTestFinished(() => platform.mockRestore());
  const rows = [
    [10, 1, 'copilot.exe --acp'],
    [20, 10, 'powershell.exe -NoProfile -Command "npm test"'],
    [21, 20, 'node.exe vitest'],
    [30, 10, 'powershell.exe -Command "$__copilotProcess = Start-Process team; $__copilotProcess.WaitForExit()"'],
    [31, 30, 'copilot.exe --yolo'],
  ];
  vi.mocked(listProcesses).mockResolvedValue(
    rows.map(([pid, parent, command]) => ({ pid, parent, group: pid, started: String(pid), command })),
  );
  expect((await markTree(10)).map(({ pid }) => pid)).toEqual([10, 20, 21]);
});
