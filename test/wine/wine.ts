import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { installAz } from '../../src/simulator/az.ts';
import { setUp } from '../support/setup.ts';
import { built, checkout } from '../support/world.ts';

/** Wine's drive Z: is the whole file system. */
const onWindows = (path) => `Z:${path.replaceAll('/', '\\')}`;

function need(program, args, hint, env = process.env) {
  try {
    execFileSync(program, args, { env, stdio: 'ignore' });
  } catch (error) {
    throw new Error(
      `\`${program} ${args.join(' ')}\` ${error.code === 'ENOENT' ? 'is not installed' : 'failed'}. ${hint}`,
    );
  }
}

/** The `node.exe` that WINDOWS_NODE names, or else conda-forge's, which is kept for the next run. */
function windowsNode() {
  const folder = join(checkout, 'node_modules', '.cache', 'windows-node');
  const given = process.env.WINDOWS_NODE;
  const node = given ? resolve(given) : join(folder, 'node.exe');
  if (existsSync(node) && node.endsWith('.exe')) return node;
  if (given) throw new Error(`WINDOWS_NODE must be the path of a node.exe, and ${node} is none.`);
  const create = ['create', '--yes', '--prefix', folder, '--platform', 'win-64', '--channel', 'conda-forge'];
  need('micromamba', [...create, 'nodejs=20'], "Set WINDOWS_NODE to the node.exe from Node.js 20's zip for Windows.");
  return node;
}

/** A fresh Windows of its own. Closing it ends only what runs in it. */
export function startWine() {
  const node = windowsNode();
  const prefix = mkdtempSync(join(tmpdir(), 'presence-wine-'));
  const env = { PATH: process.env.PATH, HOME: prefix, LANG: 'C.UTF-8', WINEPREFIX: prefix, WINEDEBUG: '-all' };
  // With no override, Wine offers to download Mono and Gecko.
  need('wine', ['wineboot'], 'Install Wine 8, for 64 bits.', { ...env, WINEDLLOVERRIDES: 'mscoree,mshtml=' });
  const close = async () => {
    await once(spawn('wineserver', ['--kill'], { env, stdio: 'ignore' }), 'exit');
    rmSync(prefix, { recursive: true, force: true, maxRetries: 5 });
  };
  return { node, env, close };
}

/** A world whose commands run under Wine. The simulator stays outside, on the loopback that both share. */
export async function windowsWorld(wine) {
  const world = await setUp({ speed: 1, config: null });
  // A folder that cmd.exe trips over unless it is quoted well.
  const bin = join(world.scratch, 'Program Files (x86)');
  const batch = (path, ...lines) => writeFileSync(path, ['@echo off', ...lines, ''].join('\r\n'));
  installAz(bin, world.sim);
  batch(join(bin, 'az.cmd'), `"${onWindows(wine.node)}" "%~dp0az-stand-in.cjs" %*`);
  // As in the shims that npm writes, `node` is a bare name.
  batch(join(bin, 'agent.cmd'), `node "${onWindows(built)}" stand-in`);
  world.configure({ agentCommand: 'agent' });
  const temp = join(world.scratch, 'temp');
  mkdirSync(temp);

  const env = {
    ...wine.env,
    WINEPATH: [bin, dirname(wine.node)].map(onWindows).join(';'),
    NODE_SKIP_PLATFORM_CHECK: '1',
    NODE_OPTIONS: `--no-deprecation --require "Z:${join(checkout, 'test', 'wine', 'preload.cjs')}"`,
    TEAMS_PRESENCE_GRAPH_URL: world.sim.url,
    STAND_IN_HOME: onWindows(world.env.STAND_IN_HOME),
    STAND_IN_JOURNAL: onWindows(world.env.STAND_IN_JOURNAL),
  };
  let runs = 0;
  /** Wine 8 cannot hand a Unix pipe to Node.js, so the output goes through files. */
  async function exec(argv, moreEnv = {}) {
    const files = [++runs, ++runs].map((name) => join(temp, `${name}.txt`));
    const streams = files.map((file) => openSync(file, 'w'));
    const child = spawn('wine', argv, { cwd: world.root, env: { ...env, ...moreEnv }, stdio: ['ignore', ...streams] });
    const [code] = await once(child, 'exit');
    streams.forEach(closeSync);
    const [stdout, stderr] = files.map((file) => readFileSync(file, 'utf8'));
    return { code, stdout, stderr };
  }
  const run = (args) => exec([wine.node, onWindows(built), ...args]);
  onTestFinished(() => run(['--stop']));
  return Object.assign(world, { bin, batch, exec, run });
}
