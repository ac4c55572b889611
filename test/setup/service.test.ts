import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DomUtils, parseDocument } from 'htmlparser2';
import { expect, test } from 'vitest';
import { hasProgram } from '../support/processes.ts';
import { online, setUp } from '../support/setup.ts';
import { built, readIfThere, until } from '../support/world.ts';

const onLinux = test.runIf(process.platform === 'linux');
const PROXY = 'http://dana:p%40ss$"x@127.0.0.1:9';

/** The service file for a project whose path each format must escape. */
async function printed(platform) {
  const world = await setUp();
  const root = join(world.scratch, "R&D's 100% $HOME é");
  cpSync(world.root, root, { recursive: true });
  const env = {
    HTTPS_PROXY: PROXY,
    TEAMS_APP_PASSWORD: 'hunter2',
    TEAMS_PRESENCE_ALERT_URL: 'http://127.0.0.1:9/hunter2',
  };
  const { stdout } = await world.run(['service', 'install', '--print', '--platform', platform], { cwd: root, env });
  expect(stdout).not.toContain('hunter2');
  const xml = parseDocument(stdout, { xmlMode: true });
  const texts = (tag) => DomUtils.getElementsByTagName(tag, xml).map(DomUtils.textContent);
  return { world, root, text: stdout, texts };
}

/** A systemctl that only notes its calls, so that the test never touches the machine's own. */
function standInSystemctl(world, code = 0) {
  const calls = join(world.scratch, 'systemctl.log');
  const script = `#!/bin/sh\necho "$*" >> '${calls}'\necho 'No bus' >&2\nexit ${code}\n`;
  writeFileSync(join(world.scratch, 'bin', 'systemctl'), script, { mode: 0o700 });
  return () => readIfThere(calls);
}

test.runIf(hasProgram('systemd-analyze'))('systemd accepts the unit without a warning', async () => {
  const { world, text } = await printed('linux');
  const unit = join(world.scratch, 'presence.service');
  writeFileSync(unit, text);
  const env = { ...world.env, XDG_RUNTIME_DIR: world.scratch };
  const verified = spawnSync('systemd-analyze', ['--user', 'verify', unit], { env, encoding: 'utf8' });
  expect([verified.status, verified.stderr.split('\n').filter((line) => line.includes('presence'))]).toEqual([0, []]);
  expect(text).toMatch(/Restart=on-failure\nRestartSec=30\n.*KillMode=process/s);
});

test('the launchd agent carries the path, the command and the variables as they are', async () => {
  const { world, root, texts } = await printed('darwin');
  const path = expect.stringContaining(join(world.scratch, 'bin'));
  expect(texts('string')).toEqual(expect.arrayContaining([root, built, PROXY, path]));
});

test('the scheduled task runs on battery, for good, with nothing that Windows would expand', async () => {
  const { texts } = await printed('win32');
  const settings = ['DisallowStartIfOnBatteries', 'StopIfGoingOnBatteries', 'ExecutionTimeLimit'];
  expect(settings.flatMap(texts)).toEqual(['false', 'false', 'PT0S']);
  expect(texts('Arguments')).toEqual([expect.stringMatching(/-Command "[^"%]*R&D''s[^"%]*"$/)]);
});

test('the scheduled task starts PowerShell in a console that has no window', async () => {
  const { texts } = await printed('win32');
  expect([...texts('Command'), ...texts('Arguments')]).toEqual([
    '%SystemRoot%\\System32\\conhost.exe',
    expect.stringMatching(/^--headless %SystemRoot%\S+\\powershell\.exe -NoProfile /),
  ]);
});

function writeSecrets(world, content) {
  const path = join(world.env.HOME, '.config', 'teams-presence', 'service.env');
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

onLinux.each([
  ['a byte order mark', (line) => `\uFEFF${line}\n`],
  ['UTF-16', (line) => Buffer.from(`\uFEFF${line}\r\n`, 'utf16le')],
  ['a line of spaces', (line) => `A=1\n   \n${line}\n`],
  [
    'comments and a value of several lines',
    (line) => `  # key\nKEY="one\ntwo" # ends\nB='x#y'\n\texport ${line} # here`,
  ],
])('service.env is read with %s', async (_, saved) => {
  const world = await setUp();
  writeSecrets(world, saved(`STAND_IN_JOURNAL='${world.env.STAND_IN_JOURNAL}'`));
  await world.start(['service', 'run'], { env: { STAND_IN_JOURNAL: undefined } });
  await world.settle();
  expect(world.prompts()).toHaveLength(1);
});

onLinux.each([
  ['A=1\n$env:GH_TOKEN = "hunter2"', 'line 2: this is not NAME=value'],
  ['GH_TOKEN=\nhunter2', 'line 2: this is not NAME=value'],
  ['GH_TOKEN=hunter2#more', 'line 1: a value with # in it needs quotes'],
  ['GH_TOKEN="hunter2\nA=1', 'line 1: the quote is not closed'],
  ['GH_TOKEN=“hunter2”', 'line 1: quotes must be straight'],
  [Buffer.from('GH_TOKEN=hunter2é\n', 'latin1'), 'is not UTF-8'],
])('install refuses a service.env that would be misread, case %#', async (content, cause) => {
  const world = await setUp();
  const calls = standInSystemctl(world, 1);
  writeSecrets(world, content);
  const { code, stderr } = await world.run(['service', 'install']);
  expect([code, stderr, calls()]).toEqual([1, expect.stringContaining(cause), '']);
  expect(stderr).not.toContain('hunter2');
});

onLinux('install keeps the alert URL in service.env, in place of an earlier one and beside the rest', async () => {
  const world = await setUp();
  standInSystemctl(world, 1);
  writeSecrets(world, Buffer.from('\uFEFF# mine\r\nTEAMS_PRESENCE_ALERT_URL=old\r\nA=é\r\n', 'utf16le'));
  const url = 'http://127.0.0.1:9/invoke?sp=%2Frun&sig=hunter2';
  const { stdout, stderr } = await world.run(['service', 'install'], { env: { TEAMS_PRESENCE_ALERT_URL: url } });
  const path = join(world.env.HOME, '.config', 'teams-presence', 'service.env');
  expect(readFileSync(path, 'utf8')).toBe(`# mine\nA=é\nTEAMS_PRESENCE_ALERT_URL='${url}'\n`);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(stdout + stderr).not.toContain('hunter2');
});

onLinux(
  'install takes over from a running daemon at its pace, restart and setup keep it a service, and uninstall leaves nothing',
  async () => {
    const world = await online();
    const calls = standInSystemctl(world);
    const installing = world.spawn(['service', 'install']);
    const file = await until(() => installing.output.stdout.match(/Installed (.*)\.\n/)?.[1]);
    expect((await world.daemon.ended).code).toBe(0);
    expect(calls()).toMatch(/--user daemon-reload\n--user enable --now teams-presence-project-\w+\.service/);

    // As systemd would: the unit's command, with only the unit's variables and a home.
    const unit = readFileSync(file, 'utf8');
    const [command, ...args] = unit
      .match(/^ExecStart=(.*)/m)[1]
      .match(/"[^"]*"/g)
      .map((word) => JSON.parse(word));
    const variables = [...unit.matchAll(/^Environment="(\w+)=(.*)"$/gm)].map(([, name, value]) => [name, value]);
    const journal = join(world.scratch, 'service.jsonl');
    writeSecrets(world, `STAND_IN_JOURNAL='${journal}'\n`);
    const bare = Object.fromEntries(Object.keys(world.env).map((name) => [name, undefined]));
    const env = { ...bare, HOME: world.env.HOME, ...Object.fromEntries(variables) };
    const service = world.spawn([], { command, args, env });
    expect(await installing.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('@artemis is online') });
    await until(() => readIfThere(journal));
    expect(args.slice(-2)).toEqual(['--interval', '2']);

    const restarting = world.spawn(['restart']);
    expect((await service.ended).code).toBe(0);
    await until(() => calls().match(/enable --now/g).length === 2);
    const next = world.spawn([], { command, args, env });
    expect(await restarting.ended).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('service is online again'),
    });

    const renaming = world.spawn(['setup', '--yes', '--name', 'apollo']);
    await until(() => calls().match(/enable --now/g).length === 3);
    const last = world.spawn([], { command, args, env });
    expect([(await next.ended).code, (await renaming.ended).stdout]).toEqual([
      0,
      expect.stringContaining('service is online again'),
    ]);

    standInSystemctl(world, 1);
    expect((await world.run(['service', 'install', '--interval', '300'])).stderr).toContain('was not changed');
    expect(readFileSync(file, 'utf8')).toBe(unit);

    await world.run(['service', 'uninstall']);
    expect([(await last.ended).code, existsSync(file)]).toEqual([0, false]);
    expect(calls()).toContain('--user disable');
  },
);

onLinux('without a service manager, the daemon runs on as before', async () => {
  const world = await online();
  standInSystemctl(world, 1);
  expect(await world.run(['service', 'install'])).toMatchObject({ code: 1, stderr: expect.stringContaining('No bus') });
  expect((await world.status()).running).toBe(true);
  expect((await world.run(['service', 'uninstall'])).stdout).toContain('No service is installed');
});

test('the service asks for a restart after a failure, but not beside a running daemon', async () => {
  const world = await setUp();
  world.sim.az.signedIn = false;
  expect((await world.run(['service', 'run'])).code).toBe(1);
  world.sim.az.signedIn = true;
  await world.start();
  expect((await world.run(['service', 'run'])).code).toBe(0);
});

test('a service that fails before it is a daemon leaves the cause in the status', async () => {
  const world = await setUp({ teamsConfig: { alow: [] } });
  await world.run(['service', 'run']);
  expect(await world.status()).toMatchObject({
    running: false,
    lastError: { message: expect.stringContaining('alow') },
  });
});

test('an option that a command would ignore is refused', async () => {
  const world = await setUp();
  const stderr = expect.stringContaining("--interval cannot stand before 'service'");
  expect(await world.run(['--interval', '300', 'service', 'install', '--print'])).toMatchObject({ code: 1, stderr });
});

test.runIf(process.platform === 'linux')('without systemd, install says so and names the other way', async () => {
  const world = await setUp();
  const { code, stderr } = await world.run(['service', 'install'], { env: { PATH: world.root } });
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/needs systemd, and `systemctl` is not on PATH.*--detach/s),
  ]);
});
