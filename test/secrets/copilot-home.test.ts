import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { CopilotHome } from '../../src/agent/copilot/home.ts';
import { readSettings } from '../../src/agent/copilot/settings.ts';
import { folderWith, write } from './project.ts';

vi.mock('env-paths', () => ({ default: () => ({ data }) }));
let data = '';

function mirrored(files) {
  data = folderWith({});
  const owners = folderWith(files);
  const home = new CopilotHome(folderWith({}), { COPILOT_HOME: owners });
  home.mirror();
  return { home, owners, ours: (name) => join(home.path, name) };
}

test('our Copilot home follows a new sign-in, a new folder and a removed file', () => {
  const { home, owners, ours } = mirrored({ 'mcp-config.json': '{}', 'permissions-config.json': '{}' });
  write(home.path, { 'skills/early.md': 'Made by Copilot' });
  write(owners, { 'config.json': '// Managed\n{ "lastLoggedInUser": { "login": "dana" } }', 'skills/new.md': 'New' });
  rmSync(join(owners, 'mcp-config.json'));
  home.mirror();

  expect(readSettings(ours('config.json'))).toMatchObject({ lastLoggedInUser: { login: 'dana' } });
  expect(readFileSync(ours('skills/new.md'), 'utf8')).toBe('New');
  for (const name of ['mcp-config.json', 'permissions-config.json']) expect(existsSync(ours(name))).toBe(false);
  if (process.platform !== 'win32') expect(statSync(ours('config.json')).mode & 0o077).toBe(0);
});

test('settings lose their allowed URLs and keep the rest, however they were saved', () => {
  const settings =
    '\uFEFF// Mine\r\n{ "allowedUrls": ["a.test"], "deniedUrls": ["b.test"], "disabledHooks": ["own"], }';
  const { home, ours } = mirrored({ 'settings.json': settings, 'config.json': '' });
  home.applyHookPlan({ disabled: ['found'], relays: {}, unrelayed: [] });

  expect(readSettings(ours('settings.json'))).toEqual({
    deniedUrls: ['b.test'],
    disabledHooks: ['own', 'found'],
  });
});

test('broken settings are named', () => {
  expect(() => mirrored({ 'settings.json': '{ "model": ' })).toThrow(/settings\.json are not valid JSON/);
});

test('what the owner typed and said stays out of our Copilot home', () => {
  const names = ['command-history-state.json', 'session-state/1/events.jsonl', 'history-session-state/1.json'];
  const { ours } = mirrored(Object.fromEntries(names.map((name) => [name, '{}'])));

  expect(names.filter((name) => existsSync(ours(name)))).toEqual([]);
});
