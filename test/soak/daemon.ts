import { spawnSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasProgram } from '../support/processes.ts';

/** Keeps the real command running, and kills it when told. Each life meets another way that Graph may behave. */
export function daemonOf(world, maxKills) {
  const { bot, channels, openMs, mix, count } = world;
  const chance = world.chance('lives');
  const canFillDisk = mix.includes('outages') && hasProgram('prlimit');
  // The agent's journal is the oracle's evidence, so the agent is spared a full disk.
  const standIn = [
    ...(canFillDisk ? ['prlimit', '--fsize=unlimited'] : []),
    process.execPath,
    world.command,
    'stand-in',
  ];
  const order = chance.deck({ activity: 1, creation: 1 });
  const sessions = chance.deck({ shared: 1, thread: 2 });
  const moment = chance.deck({
    'at any time': 1,
    'as a post is stored': 1,
    'during a turn': 1,
    'while a request waits': 1,
  });
  const crashes = [];
  let life;
  let doom = null;

  function start() {
    Object.assign(world.sim.options, { order: order(), shortPages: chance.oneIn(5) });
    world.configure(
      {
        channels: channels.slice(1),
        sessions: sessions(),
        maxAgeHours: openMs / 3_600_000,
        // In Copilot's place, the stand-in would have neither our tools nor tasks.
        agentCommand: mix.length ? standIn : undefined,
      },
      { copilotCommand: standIn },
    );
    const started = world.spawn(['--interval', '2']);
    life = started;
    started.child.stdout.on('data', (text) => {
      started.listening ||= started.output.stdout.includes('is listening');
      const endpoint = /http:\S+\/api\/messages/.exec(text)?.[0];
      if (endpoint) bot.endpoint = endpoint;
    });
    // Its port may be another program's once it has gone.
    if (bot) started.child.on('exit', () => (bot.endpoint = null));
    started.ended.then(({ code, stdout, stderr }) => {
      // `git clean` takes the log in the project.
      appendFileSync(join(world.scratch, 'daemon.log'), `${stdout}${stderr}Exit ${code}\n`);
      // On the fast clock a busy machine can miss a start's deadlines. Any later exit is the product's fault.
      if (!started.killed && started.listening)
        crashes.push(`The daemon ended by itself, with ${code ?? started.child.signalCode}: ${stderr}`);
      else if (!started.killed) count('failed start');
      life = undefined;
    });
  }

  const isListening = () => life && !life.killed && life.listening;

  function killIf(now) {
    if (doom === now) kill(now);
  }

  function kill(now) {
    if (!life || life.killed) return;
    life.killed = true;
    if (bot) bot.endpoint = null;
    void life.kill();
    count(`kill ${now}`);
    doom = null;
    daemon.kills++;
  }

  const daemon = {
    kills: 0,
    crashes,
    isListening,

    keepUp() {
      if (!life) start();
      else if (isListening()) killIf('at any time');
    },

    /** Asks for a kill at the next moment of some kind, or at once. */
    condemn(atOnce) {
      doom = atOnce ? 'at any time' : (doom ?? moment());
    },

    /** One of the run's kills, at a moment too rare to wait for. */
    strike(now) {
      if (daemon.kills < maxKills) kill(now);
    },

    /** A limit on the size of its files fails writes as a full disk does. */
    fillDisk(realMs) {
      if (!canFillDisk || !isListening()) return;
      const { child } = life;
      const limit = (bytes) => {
        if (child.exitCode !== null || child.signalCode !== null) return;
        spawnSync('prlimit', [`--pid=${child.pid}`, `--fsize=${bytes}:unlimited`]);
        world.fileTroubles.push(world.now());
      };
      limit(10_000);
      setTimeout(limit, realMs, 'unlimited');
    },

    /** Ends it for good. */
    async close() {
      if (life) await Object.assign(life, { killed: true }).kill();
    },

    /** Freezes the process, as a closed lid does. Windows has no signal for that. */
    nap(realMs) {
      if (!isListening() || process.platform === 'win32') return;
      const { child } = life;
      child.kill('SIGSTOP');
      setTimeout(() => child.kill('SIGCONT'), realMs);
    },

    /** Called before Graph has answered the call that made the post. */
    posted(post) {
      killIf('as a post is stored');
      if (post.html.includes('👂')) killIf('during a turn');
      if (post.html.includes('🔐')) killIf('while a request waits');
    },
  };
  return daemon;
}
