import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import * as z from 'zod';
import { loadConfig, loadConfigIfSetUp } from '../../src/config/config.ts';
import { projectAt } from '../../src/config/project.ts';
import { teamsConfigSchema } from '../../src/config/schema.ts';
import { checkout } from '../support/world.ts';

const project = projectAt(mkdtempSync(join(tmpdir(), 'presence-config-')));
afterAll(() => rmSync(project.root, { recursive: true }));

const clean = `{
  "federationName": "artémis",
  "teamsConfig": {
    "teamId": "abc-123",
    "channelId": "19:xyz@thread.tacv2"
  }
}
`;
const withKeys = (keys) => clean.replace('"teamId"', `${keys}, "teamId"`);
const withCommand = (command) => clean.replace('{', `{ "copilotCommand": ${JSON.stringify(command)},`);

function load(content) {
  writeFileSync(project.config, content);
  return loadConfig(project);
}

test.each(
  Object.entries({
    'a byte order mark and CRLF': `\uFEFF${clean.replaceAll('\n', '\r\n')}`,
    'decomposed accents and an @': clean.replace('artémis', ' @artémis ').normalize('NFD'),
    'ids as a link spells them': clean.replace('abc', ' ABC').replace('19:xyz@', '19%3Axyz%40'),
    "the federation's keys, even twice": clean.replace('{', '{ "$schema": "x", "teams": 1, "teams": {"a": 1, "a": 2},'),
  }),
)('%s: read as the clean file is', (_, content) => {
  expect(load(content)).toEqual(load(clean));
});

test.each([
  [/not UTF-8/, Buffer.from(`\uFEFF${clean}`, 'utf16le')],
  [/not UTF-8/, Buffer.from(clean.replace('é', 'e'), 'utf16le')],
  [/not UTF-8/, Buffer.from(clean, 'latin1')],
  [/is empty/, '\n'],
  [/one JSON object/, '[]'],
  [/line 6.*comma before/, clean.replace('tacv2"', 'tacv2",')],
  [/line 5.*comma expected/, clean.replace('123",', '123"')],
  [/line 3.*no comments/, clean.replace('  "teamsConfig', '  // ours\n  "teamsConfig')],
  [/line 2.*straight double quotes/, clean.replace('"artémis"', '“artémis”')],
  [/line 2.*invisible/, clean.replace('  "fed', '\u00a0 "fed')],
  [/line 2.*merge conflict/, clean.replace('{\n', '{\n<<<<<<< HEAD\n')],
  [/line 4.*backslash twice/, withKeys('"agentCommand": "C:\\Users\\dana\\agent.exe"')],
  [/agentCommand .*backslash twice/, withKeys('"agentCommand": "C:\\tools\\new.exe"')],
  [/allow is set twice/, withKeys('"allow": [], "allow": "members"')],
  [/did you mean approvers/, withKeys('"aprovers": []')],
  [/teamsConfig.tasks.chek is not a setting: did you mean check/, withKeys('"tasks": {"chek": "make"}')],
  [
    /tasks.hosts: .*expected array.* teamsConfig.tasks.chek is not/,
    withKeys('"tasks": {"chek": "", "hosts": "a.example"}'),
  ],
  [/tasks must be false, or/, withKeys('"tasks": true')],
  [/approvers.0 must be one user id/, withKeys('"approvers": ["a@contoso.example, b@contoso.example"]')],
  [/teamsConfig.teamId is missing/, clean.replace('"teamId": "abc-123",', '')],
])('refused with the cause: %s', (cause, content) => {
  expect(() => load(content)).toThrow(cause);
});

test.each([
  ['wrapper copilot --model x', ['wrapper', 'copilot', '--model', 'x']],
  ['"C:\\Program Files\\copilot.cmd" --dir="a b"', ['C:\\Program Files\\copilot.cmd', '--dir=a b']],
  [
    ['a b', '"c"'],
    ['a b', '"c"'],
  ],
])('the command %j is split as written', (command, argv) => {
  expect(load(withCommand(command)).agent.argv).toEqual(argv);
});

test('the example, and a federation without Teams, are not set up', () => {
  const names = [clean, readFileSync(join(checkout, 'federate.config.json')), '{"federationName": "a"}'].map(
    (content) => {
      writeFileSync(project.config, content);
      return loadConfigIfSetUp(project)?.name;
    },
  );
  expect(names).toEqual(['artémis', undefined, undefined]);
});

test('the JSON Schema takes a short config, and refuses a mistyped key or value', () => {
  const schema = z.fromJSONSchema(JSON.parse(readFileSync(join(checkout, 'dist/federate.config.schema.json'), 'utf8')));
  const takes = (text) => schema.safeParse(JSON.parse(text)).success;
  const files = [
    clean,
    withKeys('"allow": ["a@contoso.example"]'),
    withKeys('"alow": []'),
    withKeys('"sessions": "all"'),
  ];
  expect(files.map(takes)).toEqual([true, true, false, false]);
});

test('the manual has a row for every key', () => {
  const manual = readFileSync(join(checkout, 'docs/configuration.md'), 'utf8');
  expect(Object.keys(teamsConfigSchema.shape).filter((key) => !manual.includes(`\n| \`${key}\` `))).toEqual([]);
});
