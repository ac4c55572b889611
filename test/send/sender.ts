import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { setUp } from '../support/setup.ts';
import { readIfThere } from '../support/world.ts';

export const READY = ['--to', 'Alice', '--message', 'Standup moved to 10.', '--reason', 'a reminder'];

export const isReview = (prompt) => prompt.includes('Review a Microsoft Teams message');
export const dataOf = (prompt) => JSON.parse(prompt.match(/^\{"tone".*/m)[0]);

/** A world whose PATH holds no reviewer but those that the test puts there. */
export async function sender(options = {}) {
  const world = await setUp({ config: null, speed: 1, ...options });
  const bin = join(world.scratch, 'bin');
  const calls = join(world.scratch, 'calls.jsonl');
  symlinkSync(process.execPath, join(bin, 'node'));
  world.env.PATH = bin;
  const records = (folder) =>
    readdirSync(world.path('.genflow/teams', folder))
      .filter((name) => name !== '.gitignore')
      .map((name) => readFileSync(world.path('.genflow/teams', folder, name), 'utf8'));

  return Object.assign(world, {
    bin,
    records,
    history: () => records('history').map((text) => JSON.parse(text)),
    notes: () => world.sim.messages('48:notes'),
    send: (args, how) => world.run(['send', ...args], how),

    /** A quick stand-in for a reviewer, which notes its call and then runs `code`. */
    standIn(name, code = 'console.log("APPROVED")') {
      const call = `{ name: '${name}', args: process.argv.slice(2), pid: process.pid, prompt: fs.readFileSync(0, 'utf8') }`;
      const source = `const fs = require('fs'); fs.appendFileSync(${JSON.stringify(calls)}, JSON.stringify(${call}) + '\\n');`;
      writeFileSync(join(bin, name), `#!/usr/bin/env node\n${source}\n${code}`, { mode: 0o700 });
    },
    calls: () =>
      readIfThere(calls)
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),

    /** Puts the real Copilot CLI on PATH, with a scripted model. */
    async copilot(respond) {
      const model = await startModel(respond);
      onTestFinished(model.close);
      symlinkSync(copilotPath, join(bin, 'copilot'));
      Object.assign(world.env, copilotEnv(model, world.scratch), { PATH: [bin, '/usr/bin', '/bin'].join(delimiter) });
      mkdirSync(world.env.COPILOT_HOME, { recursive: true });
      return model;
    },
  });
}
