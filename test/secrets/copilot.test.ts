import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { DatabaseSync } from '@photostructure/sqlite';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { copilotEnv, copilotFlags } from '../../src/agent/copilot.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { copilotPath, copilotEnv as offlineEnv, startModel } from '../support/model.ts';
import { folderWith, write } from './project.ts';

const ASKED = 'asked for permission';

/** The real Copilot CLI with our flags. `use` has the model call one tool; every permission request is rejected. */
async function startCopilot(root, inherited = {}) {
  let call;
  let outcome;
  const model = await startModel(({ toolResults }) => {
    outcome = toolResults[0];
    return outcome === undefined && call.tool ? call : { text: 'Done.' };
  });
  const env = copilotEnv({ PATH: process.env.PATH, ...inherited, ...offlineEnv(model, folderWith({})) });
  const flags = copilotFlags(new Secrets(root, {}).files);
  const copilot = execa(copilotPath, flags, { cwd: root, env, extendEnv: false, reject: false });
  onTestFinished(async () => {
    copilot.stdin.end();
    await copilot;
    await model.close();
  });

  const lines = createInterface({ input: copilot.stdout })[Symbol.asyncIterator]();
  const send = (message) => copilot.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  async function request(method, params) {
    send({ id: 1, method, params });
    for (;;) {
      const message = JSON.parse((await lines.next()).value);
      if (!message.method) return message.result;
      if (message.method !== 'session/request_permission') continue;
      outcome = ASKED;
      send({ id: message.id, result: { outcome: { outcome: 'selected', optionId: 'reject_once' } } });
    }
  }
  await request('initialize', { protocolVersion: 1, clientCapabilities: {} });
  const { sessionId } = await request('session/new', { cwd: root, mcpServers: [] });
  async function use(tool, args, text = 'Go on.') {
    call = { tool, args };
    await request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] });
    return outcome;
  }
  return { use, view: (path) => use('view', { path: `${root}/${path}` }), requests: model.requests };
}

const holding = (content, paths) => Object.fromEntries(paths.map((path) => [path, content]));

test('the agent cannot view secret files, old or new, but can view templates', async () => {
  const early = ['.env', 'api/.env.local', 'id_rsa', '.squad/presence/presence.db', 'my (own) values.txt'];
  const late = ['web/.ENV', 'web/.env.test', '.env.sandbox', 'prod.env', 'certs/tls.pem', '.npmrc'];
  const open = ['.env.example', 'api/.env.template', '.squad/team.md', 'src/env.ts'];
  const root = folderWith({ ...holding('HIDDEN', early), ...holding('VISIBLE', open) });
  symlinkSync('my (own) values.txt', join(root, 'linked.env'));
  symlinkSync('.env', join(root, 'notes.txt'));
  const { view } = await startCopilot(root);
  write(root, holding('HIDDEN', late));

  for (const path of [...early, ...late, 'notes.txt', 'api/../.env']) expect(await view(path), path).toMatch(/denied/);
  for (const path of open) expect(await view(path), path).toContain('VISIBLE');
});

test('with a secret file there is no grep, the shell asks, and project instructions stay on', async () => {
  const root = folderWith({ '.env': 'HIDDEN', 'AGENTS.md': 'Answer in haiku.' });
  const { use, requests } = await startCopilot(root, { COPILOT_ALLOW_ALL: 'true' });

  expect(await use('bash', { command: 'cat .env', description: 'Read' })).toBe(ASKED);
  await use(undefined, undefined, `Show @.env and @${root}/.env`);
  expect(requests[0].tools).toContain('view');
  expect(requests[0].tools).not.toContain('grep');
  expect(JSON.stringify(requests)).toContain('Answer in haiku.');
  expect(JSON.stringify(requests)).not.toContain('HIDDEN');
});

test('with no secret file grep works, but prints nothing from the database or its log', async () => {
  const root = folderWith({ '.env.example': 'NEEDLE', '.squad/presence/.gitignore': '*' });
  const folder = join(root, '.squad/presence');
  const database = new DatabaseSync(join(folder, 'presence.db'));
  onTestFinished(() => database.close());
  const insert = "INSERT INTO jobs VALUES ('\nNEEDLE HIDDEN\n');";
  database.exec(`CREATE TABLE jobs (text); ${insert} PRAGMA journal_mode = WAL; ${insert}`);
  const { use } = await startCopilot(root);
  const grep = (args) => use('grep', { pattern: 'NEEDLE', output_mode: 'content', ...args });

  expect(await grep({ glob: '.env*' })).toContain('NEEDLE');
  for (const paths of [root, folder, join(folder, 'presence.db'), join(folder, 'presence.db-wal')]) {
    expect(await grep({ paths, glob: '*.db*' }), paths).toMatch(/^No matches|denied/);
  }
});

test('the command line stays short however many secret files there are', () => {
  const files = Array.from({ length: 5000 }, (_, index) => [`app${index}/.env`, `values/${index}.txt`]).flat();
  expect(copilotFlags(files).join(' ').length).toBeLessThan(2000);
});

test('variables that skip permission requests are dropped in any case', () => {
  expect(copilotEnv({ Copilot_Allow_All: '1', COPILOT_ASSISTED_APPROVAL: '1', PATH: '/bin' })).toEqual({
    PATH: '/bin',
  });
});
