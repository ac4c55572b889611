import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { SECRET_PATH } from './copilot.ts';
import type { CopilotHome } from './copilot-home.ts';

const PLUGIN = 'teams-presence';

/** Runs on its own before each edit, so it is text that no bundler rewrites. If it fails, Copilot refuses the edit. */
const HOOK = String.raw`
const { existsSync, readFileSync, realpathSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { isAbsolute, join, relative, resolve, sep } = require('node:path');

const { root, sessions, secretFiles, secretPath } = JSON.parse(readFileSync(join(__dirname, 'rules.json'), 'utf8'));
const { cwd, toolArgs } = JSON.parse(readFileSync(0, 'utf8'));

const from = (folder, file) => relative(realpathSync.native(folder), file).replaceAll(sep, '/');
const isIn = (folder, file) => !isAbsolute(from(folder, file)) && !from(folder, file).startsWith('../');
const isSecret = (name) => new RegExp(secretPath, 'i').test(name) || secretFiles.includes(name);

function isOpen(path) {
  // Copilot may read these as another file than Node does.
  if (/^(~|file:)/i.test(path)) return false;
  if (!existsSync(resolve(cwd, path))) return true;
  const file = realpathSync.native(resolve(cwd, path));
  return !isSecret(from(root, file)) && [root, sessions, tmpdir()].some((folder) => isIn(folder, file));
}

const texts = typeof toolArgs === 'string' ? [toolArgs] : Object.values(toolArgs).map(String);
const patched = [...texts.join('\n').matchAll(/^\s*\*\*\* (?:\w+ File|Move to):(.+)$/gm)].map((match) => match[1].trim());
if (![toolArgs.path ?? [], patched].flat().every(isOpen)) {
  const permissionDecisionReason = 'This file is secret or outside the project. Change it with a shell command.';
  console.log(JSON.stringify({ permissionDecision: 'deny', permissionDecisionReason }));
}
`;

/**
 * Copilot's edit tools read a file before any rule applies: they tell whether a guess matches, and a request shows
 * the lines around it. Writes a plugin that keeps them to the files that can be viewed unasked, and gives its folder.
 */
export function editGuard(home: CopilotHome, version: string, root: string, secretFiles: string[]): string {
  const plugin = `${PLUGIN}-${version}`;
  const folder = join(home.path, plugin);
  const hook = {
    type: 'command',
    matcher: 'edit|apply_patch',
    exec: process.execPath,
    args: [join(folder, 'hook.cjs')],
  };
  const files = {
    'plugin.json': { name: PLUGIN, hooks: 'hooks.json' },
    'hooks.json': { version: 1, hooks: { preToolUse: [hook] } },
    'rules.json': { root, sessions: join(home.path, 'session-state'), secretFiles, secretPath: SECRET_PATH },
  };
  mkdirSync(folder, { recursive: true });
  home.write(join(plugin, 'hook.cjs'), HOOK);
  for (const [name, content] of Object.entries(files)) home.write(join(plugin, name), JSON.stringify(content));
  return folder;
}
