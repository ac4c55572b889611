import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { slugOf } from '../../src/config/project.ts';
import { installAz } from '../../src/simulator/az.ts';
import { startSimulator } from '../../src/simulator/simulator.ts';

export const checkout = fileURLToPath(new URL('../..', import.meta.url));
/** The benchmark points this at an installed copy. */
export const built = process.env.TEST_COMMAND ?? join(checkout, 'dist', 'teams-presence.js');
const fastTime = fileURLToPath(new URL('./fast-time.cjs', import.meta.url));

/** Set it lower to see failures sooner. */
const PATIENCE_MS = Number(process.env.TEST_PATIENCE_MS ?? 60_000);

/** Waits until `check` gives something truthy, and returns it. */
export async function until(check, describe = () => String(check), patienceMs = PATIENCE_MS) {
  for (const start = performance.now(); performance.now() - start < patienceMs; ) {
    const begun = performance.now();
    const result = await check();
    if (result) return result;
    // A check that starts a process must leave the others some time.
    await sleep(Math.min(15 + 2 * (performance.now() - begun), 500));
  }
  throw new Error(`Never happened: ${describe()}`);
}

export const readIfThere = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : '');

/** An instruction that makes the stand-in agent take these steps. */
export function script(...steps) {
  return `@artemis script:${JSON.stringify(steps).replaceAll('&', '&amp;').replaceAll('<', '&lt;')}`;
}

/**
 * A scratch project, a simulator and the real command between them, all on a clock that runs `speed` times as fast.
 * `config: null` leaves the project without a config file.
 */
export async function createWorld({
  speed = 10,
  skewMs = 0,
  teamsConfig = {},
  config = {},
  env = {},
  sim: options = {},
} = {}) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'presence-')));
  const root = join(scratch, 'project');
  const origin = Date.now();
  let leaptMs = 0;
  const now = () => Math.floor(origin + (Date.now() - origin) * speed + leaptMs);
  const sim = await startSimulator({ now, ...options });
  const children = new Set();
  mkdirSync(root);
  installAz(join(scratch, 'bin'), sim);

  const world = {
    sim,
    scratch,
    root,
    now,
    people: sim.people,
    env: {
      PATH: [join(scratch, 'bin'), dirname(process.execPath), process.env.PATH].join(delimiter),
      SystemRoot: process.env.SystemRoot,
      HOME: join(scratch, 'home'),
      XDG_DATA_HOME: join(scratch, 'home', '.local', 'share'),
      USERPROFILE: join(scratch, 'home'),
      APPDATA: join(scratch, 'home', 'Roaming'),
      LOCALAPPDATA: join(scratch, 'home', 'Local'),
      TEAMS_PRESENCE_GRAPH_URL: sim.url,
      STAND_IN_HOME: join(scratch, 'agent'),
      STAND_IN_JOURNAL: join(scratch, 'journal.jsonl'),
      ...env,
    },

    path: (...parts) => join(root, ...parts),

    /** A path in the project's state folder, which exists once a command has stored something. */
    state(...parts) {
      const local = join(world.env.LOCALAPPDATA, 'teams-presence', 'Data');
      const library = join(world.env.HOME, 'Library', 'Application Support', 'teams-presence');
      const data =
        { win32: local, darwin: library }[process.platform] ?? join(world.env.XDG_DATA_HOME, 'teams-presence');
      return join(data, 'projects', slugOf(root), ...parts);
    },

    write(path, content) {
      mkdirSync(dirname(world.path(path)), { recursive: true });
      writeFileSync(world.path(path), content);
    },

    configure(teams = {}, top = {}) {
      const copilotCommand = [process.execPath, join(checkout, 'dist', 'teams-presence.js'), 'stand-in'];
      const file = { federationName: 'artemis', copilotCommand, teamsConfig: { ...sim.channel, ...teams }, ...top };
      world.write('federate.config.json', JSON.stringify(file, null, 2));
    },

    /** Moves Teams' clock on, as while the daemon is down or asleep. */
    leap(ms) {
      leaptMs += ms;
    },

    /** How to start the command, for a client that starts it itself. */
    commandLine(args = [], moreEnv = {}) {
      const TEST_CLOCK = JSON.stringify({ origin, speed, skewMs: skewMs + leaptMs });
      const preload = speed === 1 && !skewMs && !leaptMs ? [] : ['--require', fastTime];
      const all = { ...world.env, TEST_CLOCK, ...moreEnv };
      return { command: process.execPath, args: [...preload, built, ...args], cwd: root, env: all };
    },

    /** Starts the command. `ended` gives `{ code, stdout, stderr }`. */
    spawn(args = [], { env: moreEnv, input, ...overrides } = {}) {
      const { command, args: argv, ...how } = { ...world.commandLine(args, moreEnv), ...overrides };
      const child = spawn(command, argv, how);
      const output = { stdout: '', stderr: '' };
      for (const name of ['stdout', 'stderr'])
        child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
      if (input !== undefined) child.stdin.end(input);
      const ended = new Promise((resolve) => child.on('close', (code) => resolve({ code, ...output })));
      const end = (signal) => {
        child.kill(signal);
        return ended;
      };
      const handle = { child, output, ended, stop: () => end('SIGTERM'), kill: () => end('SIGKILL') };
      children.add(handle);
      ended.then(() => children.delete(handle));
      return handle;
    },

    run: (args, how) => world.spawn(args, { input: '', ...how }).ended,

    /** Starts the daemon, and waits until it listens. */
    async start(args = ['--interval', '2'], how = {}) {
      const daemon = world.spawn(args, how);
      await until(() => {
        if (daemon.child.exitCode !== null) throw new Error(`The daemon exited: ${daemon.output.stderr}`);
        return daemon.output.stdout.includes('is listening');
      });
      return daemon;
    },

    status: async () => JSON.parse((await world.run(['--status', '--json'])).stdout),
    log: () => readIfThere(world.path('.squad', 'presence.log')),

    /** What the stand-in agent was asked and told. */
    journal: (event) =>
      readIfThere(world.env.STAND_IN_JOURNAL)
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter((entry) => !event || entry.event === event),
    prompts: () => world.journal('prompt'),

    /** Our posts in a message's thread. */
    postsIn: (message) => sim.posts.filter((post) => post.threadId === (message.threadId ?? message.id)),

    /** Waits for the `nth` post in a message's thread whose text matches. */
    post(message, pattern, nth = 1) {
      const matches = ({ text }) => (typeof pattern === 'string' ? text.includes(pattern) : pattern.test(text));
      return until(
        () => world.postsIn(message).filter(matches)[nth - 1],
        () =>
          `a post with ${pattern} among:\n${world
            .postsIn(message)
            .map(({ text }) => text.slice(0, 500))
            .join('\n--\n')}\nLog:\n${world.log()}`,
      );
    },

    /** Waits for a request for approval, and gives its post and code. */
    async request(message, nth = 1) {
      const post = await world.post(message, '🔐', nth);
      return { post, code: (post.edits[0] ?? post.html).match(/approve (\w{4})\b/)[1] };
    },

    /** Runs one more instruction to its answer, so that all that was said before it has been dealt with. */
    async settle() {
      const marker = sim.say('@artemis settle');
      await world.post(marker, 'You said');
    },

    /** Waits until the daemon has listed a channel `times` more times. */
    polls(times = 2) {
      const from = sim.requests.length;
      return until(
        () =>
          sim.requests.slice(from).filter((one) => one.method === 'GET' && one.path.endsWith('/messages')).length >
          times,
      );
    },

    async close() {
      if (existsSync(world.path('.squad', 'presence.pid'))) await Promise.all([...children].map((one) => one.stop()));
      if (existsSync(world.path('.squad', 'presence.pid'))) await world.run(['--stop']);
      await Promise.all([...children].map((one) => one.kill()));
      await sim.close();
      rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  if (config) world.configure(teamsConfig, config);
  return world;
}
