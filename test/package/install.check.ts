import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { setUp } from '../support/setup.ts';
import { checkout } from '../support/world.ts';

const MAX_INSTALLED_BYTES = 45e6;
const gitUrl = `git+${pathToFileURL(checkout).href.replace(/\/$/, '')}`;
// What `npm run` and vitest set would steer the npm that we start.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(NODE_ENV|npm_config_(local_prefix|prefix))$/i.test(name)),
);
const npm = (cwd, ...args) => execa('npm', [...args, '--no-audit', '--no-fund'], { cwd, env, extendEnv: false });

async function packed(world, source) {
  const { stdout } = await npm(world.scratch, 'pack', source);
  return join(world.scratch, stdout.trim().split('\n').at(-1));
}

/** What a new user does, with nothing of the checkout in reach. */
async function tryOut(world, binFolder) {
  const inherited = world.env.PATH.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const how = {
    cwd: world.root,
    env: { ...world.env, PATH: [binFolder, ...inherited].join(delimiter) },
    extendEnv: false,
  };
  const command = (...args) => execa('teams-presence', args, how);
  expect((await command('demo', '--once', '@artemis hello')).stdout).toContain('Got it');

  world.write('federate.config.json', JSON.stringify({ copilotCommand: 'teams-presence stand-in' }));
  const { teamId, channelId } = world.sim.channel;
  const link = `https://teams.microsoft.com/l/channel/${encodeURIComponent(channelId)}/General?groupId=${teamId}`;
  try {
    await command('setup', '--name', 'artemis', '--link', link, '--yes');
    expect(world.sim.posts.map(({ text }) => text)).toEqual([expect.stringContaining('artemis is online')]);
    await world.post(world.sim.say('@artemis hello'), 'You said');
  } finally {
    await command('--stop');
  }
}

function bytesIn(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.reduce((sum, file) => sum + statSync(join(file.parentPath, file.name)).size, 0);
}

test('the tarball installs in an empty folder with no install script, is small, and works', async () => {
  const world = await setUp({ speed: 1, config: null });
  writeFileSync(world.path('package.json'), '{}');
  await npm(world.root, 'install', '--ignore-scripts', await packed(world, checkout));

  const installed = world.path('node_modules', 'teams-presence');
  expect(
    readdirSync(installed).filter((name) => !/^(dist|package\.json|LICENSE|README\.md|CHANGELOG\.md)$/.test(name)),
  ).toEqual([]);
  expect(readFileSync(join(installed, 'dist', 'THIRD-PARTY-LICENSES.txt'), 'utf8')).toMatch(/^commander .*Copyright/ms);
  expect(existsSync(join(installed, 'dist', 'federate.config.schema.json'))).toBe(true);
  const bytes = bytesIn(world.path('node_modules'));
  console.log(`Installed: ${(bytes / 1e6).toFixed(1)} MB`);
  expect(bytes).toBeLessThan(MAX_INSTALLED_BYTES);
  await tryOut(world, world.path('node_modules', '.bin'));
});

test('the last commit installs in an empty folder from a git URL, and works', async () => {
  const world = await setUp({ speed: 1, config: null });
  writeFileSync(world.path('package.json'), '{}');
  await npm(world.root, 'install', gitUrl);
  await tryOut(world, world.path('node_modules', '.bin'));
});

test('the last commit installs globally, packed from a git URL, and works', async () => {
  const world = await setUp({ speed: 1, config: null });
  const prefix = join(world.scratch, 'global');
  await npm(world.scratch, 'install', '--global', '--prefix', prefix, await packed(world, gitUrl));
  await tryOut(world, process.platform === 'win32' ? prefix : join(prefix, 'bin'));
});
