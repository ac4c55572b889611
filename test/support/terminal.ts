import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { until } from './world.ts';

export const hasTmux = spawnSync('tmux', ['-V']).status === 0;

/** Runs the command in a terminal of its own, which shows "Exit <code>" at its end. */
export function inTerminal(world, words) {
  const { command, args, cwd, env } = world.commandLine(words);
  const socket = join(mkdtempSync(join(world.scratch, 'tmux')), 's');
  const tmux = (...more) =>
    execFileSync('tmux', ['-S', socket, '-f', '/dev/null', ...more], { cwd, env, encoding: 'utf8' });
  tmux('new', '-d', '-x', '200', '-y', '60', 'sh', '-c', '"$@"; echo "Exit $?"; read line', '-', command, ...args);
  onTestFinished(() => spawnSync('tmux', ['-S', socket, 'kill-server']));
  const screen = () => tmux('capture-pane', '-p');
  const shows = (text) =>
    until(
      () => screen().includes(text),
      () => `${text} in:\n${screen()}`,
    );
  return {
    screen,
    shows,
    tmux,
    async enter(typed, then) {
      if (typed) tmux('send', '-l', typed);
      // Copilot takes an Enter that comes with the text for part of a paste.
      if (typed) await shows(typed);
      tmux('send', 'Enter');
      await shows(then);
    },
  };
}
