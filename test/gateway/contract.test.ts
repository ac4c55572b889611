import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkout } from '../support/world.ts';
import { gatewayWorld, settled } from './setup.ts';

test('offers exactly six tools, and writes only protocol to stdout', async () => {
  const world = await gatewayWorld();
  world.write('.env', 'LOG_LEVEL=DEBUG\n');
  const server = await world.connect();
  expect(server.tools.map(({ name, annotations }) => [name, annotations.readOnlyHint])).toEqual([
    ['msteams_health_check', true],
    ['msteams_send_notification', false],
    ['msteams_ask_user', false],
    ['msteams_get_user_reply', true],
    ['msteams_request_approval', false],
    ['msteams_get_approval', true],
  ]);
  for (const { outputSchema } of server.tools) expect(outputSchema.required).toContain('status');
  expect(JSON.stringify(server.tools)).not.toContain('"type":[');
  expect(server.tools[1].outputSchema.properties.delivered.anyOf).toMatchObject([
    { type: 'boolean' },
    { type: 'null' },
  ]);
  expect(server.tools[2].inputSchema).toMatchObject({
    required: ['target_user_id', 'question'],
    properties: { question: { maxLength: 2000 }, expires_in_seconds: { minimum: 60, maximum: 86_400, default: 3600 } },
  });
  expect(await server.call('health_check')).toMatchObject({
    status: 'ok',
    service: 'msteams-mcp',
    checks: { configuration: 'loaded', dependencies: 'available' },
  });
  expect(await world.run(['--mcp'])).toEqual({ code: 0, stdout: '', stderr: '' });
});

test('an empty allowlist denies everyone', async () => {
  const world = await gatewayWorld({
    env: { MSTEAMS_ALLOWED_USER_IDS: ' , ', MSTEAMS_ALLOWED_CHANNEL_IDS: undefined },
  });
  const server = await world.connect();
  const results = [
    await server.notify(),
    await server.notify({ target_id: '""' }),
    await server.notify({ target_type: 'channel', target_id: world.link }),
    await server.ask('Well?'),
    await server.request('Deploy'),
  ];
  for (const result of results)
    expect(result).toMatchObject({ status: 'denied', delivered: false, reason: expect.stringContaining('is empty') });
  expect(world.audit().map(({ audit_id, decision }) => [audit_id, decision])).toEqual(
    results.map(({ audit_id }) => [audit_id, 'DENIED']),
  );
  expect(world.sim.requests).toEqual([]);
});

test('dry run is on by default, claims no delivery and calls nothing in Graph', async () => {
  const world = await gatewayWorld({ env: { MSTEAMS_NOTIFICATION_DRY_RUN: undefined } });
  const server = await world.connect();
  const dry = { status: 'success', dry_run: true, reason: expect.stringContaining('nothing was sent') };
  const asked = await server.ask('Well?', { expires_in_seconds: 60 });
  const approval = await server.request('Deploy');
  for (const result of [await server.notify(), asked, approval])
    expect(result).toMatchObject({ ...dry, delivered: false });
  expect(asked.request_id).toMatch(/^[\w-]{43}$/);
  expect(approval.approval_id).toMatch(/^app-\w{12}$/);
  expect(await server.decision(approval)).toMatchObject({ ...dry, state: 'pending' });
  expect(await settled(() => server.reply(asked, 50))).toMatchObject({ ...dry, state: 'expired' });
  await server.call('health_check');
  expect(world.sim.requests).toEqual([]);
});

test('ids match as people paste them', async () => {
  const world = await gatewayWorld();
  const { ravi, sim, link } = world;
  const server = await world.connect({
    MSTEAMS_ALLOWED_USER_IDS: `"{${ravi.id.toUpperCase()}}"; Dana Whitfield <Dana@Contoso.example>,\n`,
  });
  for (const target_id of [
    `8:orgid:${ravi.id}`,
    ` \u200b${ravi.id} `,
    'mailto:DANA@contoso.example',
    'dana%40contoso.example',
  ]) {
    expect(await server.notify({ target_id })).toMatchObject({ delivered: true });
  }
  for (const target_id of [link, encodeURIComponent(sim.channel.channelId), sim.channel.channelId.toUpperCase()]) {
    expect(await server.notify({ target_type: 'channel', target_id })).toMatchObject({ delivered: true });
  }
  expect(sim.messages()).toHaveLength(3);
  for (const target_id of [ravi.id.slice(0, -1), sim.people.guest.id, sim.channel.channelId]) {
    expect(await server.notify({ target_id })).toMatchObject({ status: 'denied' });
  }
});

test('reads .env as Windows saves it, under the environment, and masks its secrets', async () => {
  const world = await gatewayWorld({ env: { MSTEAMS_ALLOWED_USER_IDS: undefined } });
  const lines = [
    `msteams_allowed_user_ids="${world.ravi.id}"`,
    'MSTEAMS_NOTIFICATION_DRY_RUN=true',
    'DB_PASSWORD=plum-tart-77',
  ];
  world.write('.env', `\ufeff${lines.join('\r\n')}\r\n`);
  const server = await world.connect();
  expect(await server.notify({ message: 'Use plum-tart-77' })).toMatchObject({ delivered: true });
  expect(world.sim.posts[0].text).toContain('Use [secret]');

  world.write('.env', Buffer.from(`\ufeff${lines[0]}`, 'utf16le'));
  expect(await world.run(['--mcp'])).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('UTF-16') });
});

test.each([
  ['MSTEAMS_NOTIFICATION_DRY_RUN', 'flase'],
  ['MSTEAMS_MAX_MESSAGES_PER_HOUR', '0'],
  ['MSTEAMS_FALLBACK_CHANNEL_ID', '19:unlisted@thread.tacv2'],
])('a bad %s stops the start, and is named', async (name, value) => {
  const world = await gatewayWorld({ env: { [name]: value } });
  expect(await world.run(['--mcp'])).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(`${name} must`),
  });
});

test('works beside the unedited example config', async () => {
  const world = await gatewayWorld();
  world.write('federate.config.json', readFileSync(join(checkout, 'federate.config.json')));
  expect(await (await world.connect()).notify()).toMatchObject({ delivered: true });
});

test('invalid input is an audited result that names the field', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const results = [
    [await server.notify({ severity: 'loud' }), 'severity: '],
    [await server.notify({ title: ' \n' }), 'title: must not be blank'],
    [await server.notify({ message: 'x'.repeat(2_000_000) }), 'message: must be at most 4000'],
    [await server.ask(undefined), 'question is missing'],
    [await server.ask('Well?', { expires_in_seconds: 59 }), 'expires_in_seconds: '],
    [await server.decision({ approval_id: 'app-1' }, 51), 'wait_seconds: '],
  ];
  for (const [result, fault] of results) {
    expect(result).toMatchObject({ status: 'error', reason: expect.stringContaining(fault) });
    expect(world.audit()).toContainEqual(expect.objectContaining({ audit_id: result.audit_id, decision: 'DENIED' }));
  }
  expect(world.sim.posts).toEqual([]);
  expect(await server.notify({ title: '😀'.repeat(255), metadata: null })).toMatchObject({ delivered: true });
});

test('a look-up finds only its own kind, for the asker who names it', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const asked = await server.ask('Well?', { requester_agent_id: 'builder' });
  const mine = { requester_agent_id: 'builder' };
  expect(await server.reply(asked, 0, mine)).toMatchObject({
    status: 'success',
    state: 'pending',
    reply: null,
    reason: null,
  });
  for (const other of [{}, { ...mine, tool_name: 'x' }, { ...mine, target_user_id: world.people.owner.id }]) {
    expect(await server.reply(asked, 0, other)).toMatchObject({ status: 'error', state: 'not_found' });
  }
  expect(await server.decision({ approval_id: asked.request_id })).toMatchObject({
    status: 'success',
    state: 'not_found',
  });
});

test('the audit log holds every attempt with a stable fingerprint, and no text', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const first = await server.notify({ title: 'quince', message: 'quince', metadata: { a: 'quince', b: 2 } });
  const second = await server.notify({ metadata: { b: 2, a: 'quince' } });
  const other = await server.notify({ correlation_id: 'run-7' });
  await server.notify({ target_id: 'the quince is ripe' });
  const approval = await server.request('quince', { description: 'quince' });
  world.reply(`reject ${world.asked('Approval needed').code} quince`);
  expect(await settled(() => server.decision(approval, 50))).toMatchObject({ reason: 'quince' });

  const lines = ({ audit_id }) => world.audit().filter((line) => line.audit_id === audit_id);
  expect(lines(first)).toMatchObject([
    { event: 'notification', target_id: world.ravi.id, decision: 'ALLOWED', status: 'started' },
    { status: 'success', subject_id: first.notification_id, fingerprint: expect.stringMatching(/^[0-9a-f]{64}$/) },
  ]);
  expect(first.audit_id).toMatch(/^audit-\d{10}-[0-9a-f]{8}$/);
  expect(lines(second)[0].fingerprint).toBe(lines(first)[0].fingerprint);
  expect(lines(other)[0].fingerprint).not.toBe(lines(first)[0].fingerprint);
  expect(lines(other)[0].correlation_id).toBe('run-7');
  expect(world.auditText() + server.output.stderr).not.toContain('quince');
});

test('nothing is sent while the audit log cannot be written', async () => {
  const world = await gatewayWorld();
  mkdirSync(world.path('data', 'audit.log'), { recursive: true });
  const server = await world.connect();
  for (const result of [await server.notify(), await server.ask('Well?'), await server.request('Deploy')]) {
    expect(result).toMatchObject({ status: 'error', reason: expect.stringContaining('MSTEAMS_AUDIT_LOG_PATH') });
  }
  expect(await server.call('health_check')).toMatchObject({ status: 'degraded' });

  rmSync(world.path('data'), { recursive: true });
  world.write('data/audit.log', '{"timestamp":"20');
  const { audit_id } = await server.notify();
  expect(world.sim.posts).toHaveLength(1);
  expect(JSON.parse(world.auditText().split('\n')[1])).toMatchObject({ audit_id });
});

test("one person's limit holds across spellings, tools and processes, and lifts after an hour", async () => {
  const world = await gatewayWorld({ env: { MSTEAMS_MAX_MESSAGES_PER_HOUR: '2' } });
  world.env.MSTEAMS_ALLOWED_USER_IDS += `,${world.ravi.mail}`;
  const [one, two] = await Promise.all([world.connect(), world.connect()]);
  const results = await Promise.all([one.notify(), two.ask('Well?'), two.notify({ target_id: world.ravi.mail })]);
  expect(results.filter(({ status }) => status === 'denied')).toMatchObject([
    { reason: expect.stringContaining('Try again in') },
  ]);
  expect(await one.notify({ target_id: world.people.owner.id })).toMatchObject({ delivered: true });
  world.leap(3_600_000);
  expect(await (await world.connect()).notify()).toMatchObject({ delivered: true });
});

test("without a config, a repository's secrets are masked from any folder in it, and a home is not searched", async () => {
  const world = await gatewayWorld();
  world.write('../.git/HEAD', '');
  world.write('../.npmrc', '_authToken=plum-tart-77\n');
  world.write('../web/.env.local', 'DB_PASSWORD=pear-cake-88\n');
  world.write('.env.local', 'DB_PASSWORD=fig-roll-99\n');
  const message = 'Use plum-tart-77, pear-cake-88, fig-roll-99';
  await (await world.connect()).notify({ message });
  await (await world.connect({ HOME: world.scratch, USERPROFILE: world.scratch })).notify({ message });
  expect(world.sim.posts.map(({ text }) => text.match(/Use .*/)[0])).toEqual([
    'Use [secret], [secret], [secret]',
    'Use plum-tart-77, pear-cake-88, [secret]',
  ]);
});

test('the audit log holds no secret, and git ignores it but not its neighbours', async () => {
  const world = await gatewayWorld({ env: { MSTEAMS_ALLOWED_USER_IDS: 'plum-tart-77', DB_PASSWORD: 'plum-tart-77' } });
  const git = (...args) => execFileSync('git', args, { cwd: world.root, encoding: 'utf8', stdio: 'pipe' });
  git('init');
  world.write('data/prices.csv', '');
  const token = `ghp_${'a1'.repeat(18)}`;
  const server = await world.connect();
  await server.notify({ target_id: token, correlation_id: token });
  await server.notify({ target_id: 'plum-tart-77' });
  expect(world.audit()).toMatchObject([
    { target_id: '[secret]', correlation_id: '[secret]' },
    { target_id: '[secret]', status: 'started' },
    { target_id: '[secret]', reason: expect.stringContaining('nobody as [secret]') },
  ]);
  expect(git('status', '--porcelain', '--untracked-files=all')).toBe('?? data/prices.csv\n');
});

test('requests made before there was a config are still answered, in Teams and through the callback', async () => {
  const world = await gatewayWorld();
  const before = await world.connect();
  const [asked, approval] = [await before.ask('Which region?'), await before.request('Deploy')];
  await before.close();
  world.configure();
  const after = await world.connect();
  expect((await after.call('health_check')).checks.store).toBe(world.state());
  expect(await after.reply(asked)).toMatchObject({ state: 'pending', reason: null });
  expect(await after.reply(asked, 0, { tool_name: 'another' })).toMatchObject({ state: 'not_found' });

  const { code } = world.asked('Which region?');
  world.reply(`${code} Norway`);
  expect(await settled(() => after.reply(asked, 50))).toMatchObject({ state: 'answered', reply: 'Norway' });
  await world.posted(`${code}: ✅`);
  const decision = { approval_id: approval.approval_id, decision: 'rejected', sender_user_id: world.ravi.id };
  expect(await (await world.serve()).post(decision)).toMatchObject({ status: 'received' });
  expect(await after.decision(approval)).toMatchObject({ state: 'rejected' });
});

test('an unknown request names the store that was searched', async () => {
  const world = await gatewayWorld();
  world.configure();
  const result = await (await world.connect()).decision({ approval_id: 'app-0' });
  expect(result).toMatchObject({ state: 'not_found', reason: expect.stringContaining(world.state()) });
});

test('the health check names entries that match nobody, which a dry run still takes', async () => {
  const world = await gatewayWorld();
  const env = {
    MSTEAMS_ALLOWED_USER_IDS: `user1,*,*@contoso.example,ravi%40contoso.example,${world.ravi.id}`,
    MSTEAMS_ALLOWED_CHANNEL_IDS: `General,${world.link}`,
  };
  const checks = { allowlist: expect.stringMatching(/match user1, \*, \*@contoso\.example\. .* match General\. /) };
  expect(await (await world.connect(env)).call('health_check')).toMatchObject({ status: 'degraded', checks });
  const dry = await world.connect({ ...env, MSTEAMS_NOTIFICATION_DRY_RUN: 'true' });
  expect(await dry.call('health_check')).toMatchObject({ status: 'ok', checks });
  expect(await dry.notify({ target_id: 'user1' })).toMatchObject({ status: 'success' });
});
