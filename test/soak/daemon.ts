import { built } from '../support/world.ts';
import { chanceFrom } from './chance.ts';

/** Keeps the real command running, and kills it when told. Each life meets another way that Graph may behave. */
export function daemonOf(world, { program, channels, seed, openMs }, tally) {
  const chance = chanceFrom(`${seed} lives`);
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
      { channels: channels.slice(1), sessions: sessions(), maxAgeHours: openMs / 3_600_000 },
      { copilotCommand: [process.execPath, program, 'stand-in'] },
    );
    const args = world.commandLine(['--interval', '2']).args.map((arg) => (arg === built ? program : arg));
    const started = world.spawn([], { args });
    life = started;
    started.ended.then(({ code, stdout, stderr }) => {
      // On the fast clock a busy machine can miss a start's deadlines. Any later exit is the product's fault.
      if (!started.killed && stdout.includes('is listening')) crashes.push(`exit ${code}: ${stderr}`);
      else if (!started.killed) tally['failed start'] = (tally['failed start'] ?? 0) + 1;
      life = undefined;
    });
  }

  const isListening = () => life && !life.killed && life.output.stdout.includes('is listening');

  function killIf(now) {
    if (doom !== now || !life || life.killed) return;
    life.killed = true;
    void life.kill();
    tally[`kill ${doom}`] = (tally[`kill ${doom}`] ?? 0) + 1;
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
