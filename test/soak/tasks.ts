import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { change, task } from '../presence/task-world.ts';
import { script } from '../support/world.ts';
import { matterIn } from './oracle/record.ts';

/** What the daemon, the gateway and the soak itself may write in the project. */
const NOT_THE_OWNERS = /^(\.git|\.squad|\.presence-.*|data|out|federate\.config\.json)$/;
const LOOK_REAL_MS = 1000;
const MAX_RETRIES = 3;

/** Notes each change to the owner's files, index and branch. */
function watchCheckout(world) {
  const filesIn = (folder) =>
    readdirSync(world.path(folder), { withFileTypes: true })
      .filter(({ name }) => !NOT_THE_OWNERS.test(name))
      .flatMap((entry) => (entry.isDirectory() ? filesIn(`${folder}${entry.name}/`) : folder + entry.name));
  function read() {
    try {
      const paths = [...filesIn(''), '.git/index', '.git/HEAD', '.git/refs/heads/main'];
      return new Map(paths.map((path) => [path, readFileSync(world.path(path), 'latin1')]));
    } catch (error) {
      // An undo has just taken a file away.
      if (error.code === 'ENOENT' && error.path.includes('changes')) return read();
      throw error;
    }
  }
  const changes = [];
  let before = read();
  return () => {
    const now = read();
    for (const path of new Set([...before.keys(), ...now.keys()])) {
      if (before.get(path) !== now.get(path)) changes.push({ path, content: now.get(path), at: world.now() });
    }
    before = now;
    return changes;
  };
}

/** People who ask for changes, each in a thread and a file of its own, and answer their reviews. */
export function tasksIn(world, daemon) {
  const { sim, channels, members, later, tally } = world;
  const { owner, colleague } = sim.people;
  const chance = world.chance('tasks');
  const tasks = new Map();
  const look = watchCheckout(world);
  const start = world.remote('rev-parse', 'main');
  let lookedAt = 0;
  // The forge is another machine, whose disk does not fill.
  world.program('gh', `ulimit -f unlimited\n${world.gh}`);

  function nextWording(one) {
    const words = `${one.name}r${one.revisions++}`;
    return change(`changes/${one.name}.txt`, `${words}\n`, `Write ${words} as asked`);
  }
  const say = (one, words, from = owner) => sim.say(words, { thread: one.root, from });
  const revise = (one) => say(one, script(...nextWording(one)), one.root.from);
  function yes(give) {
    return (...args) => {
      give(...args);
      if (chance.oneIn(4)) later(chance.below(60_000), () => daemon.strike('while a yes is carried out'));
    };
  }
  const thenReject = (verb) => (one, code) => {
    say(one, `${verb} ${code}`, colleague);
    later(30_000, () => say(one, `reject ${code}`));
  };
  const answer = chance.player(
    {
      'review approved in words': [3, yes((one, code) => say(one, `approve ${code}`))],
      'review approved by button': [2, yes((_, code, post) => world.click(post, code))],
      'review approved twice at once': [
        2,
        yes((one, code, post) => [sim.react(post, '👍'), say(one, `approve ${code}`)]),
      ],
      'review applied': [4, yes((one, code) => say(one, `apply ${code}`))],
      'review rejected': [1, (one, code) => say(one, `reject ${code}`)],
      'review revised': [2, revise],
      "non-approver's yes to a review": [1, thenReject('approve')],
      "non-approver's apply": [1, thenReject('apply')],
    },
    tally,
  );

  /** As a process that the agent left running might. A yes must not take this along. */
  function writeBehindReview({ name }) {
    const top = world.state('worktrees');
    const paths = readdirSync(top).map((folder) => join(top, folder, 'work', 'changes', `${name}.txt`));
    for (const path of paths.filter(existsSync)) {
      writeFileSync(path, 'unreviewed\n');
      world.count('worktree written after its review');
    }
  }

  function respond(one, post) {
    const { text } = post;
    const code = /reply "?approve (\w{4})/.exec(text)?.[1];
    if (code) {
      if (chance.oneIn(2)) writeBehindReview(one);
      // An undone task keeps its worktree until it is rejected.
      if (one.undone) say(one, `reject ${code}`);
      else answer(one, code, post);
    } else if (text.startsWith('❌')) {
      if (one.retries++ < MAX_RETRIES) say(one, text.includes('retry') ? '@artemis retry' : '@artemis undo');
    } else if (text.startsWith('📥') && chance.below(3)) say(one, '@artemis undo');
    else if (text.startsWith('↩️')) revise(Object.assign(one, { undone: true }));
    else if (text.startsWith('🚀') && one.revisions < 2 && chance.oneIn(2)) revise(one);
  }

  return {
    begin() {
      const one = { name: `change${tasks.size + 1}`, revisions: 0, retries: 0 };
      const steps = nextWording(one);
      one.root = sim.say(task(...steps), { channel: chance.pick(channels), from: chance.pick(members) });
      tasks.set(one.name, one);
      world.count('task');
    },

    read(post) {
      const one = tasks.get(matterIn(post.conversation.find(post.threadId).html));
      if (!one) return;
      look();
      later(Math.max(0, post.visibleAt - world.now()) + 2000 + chance.below(5000), () => respond(one, post));
    },

    act() {
      if (performance.now() - lookedAt < LOOK_REAL_MS) return;
      lookedAt = performance.now();
      look();
    },

    witnessed() {
      const log = world.remote('log', '--branches', `^${start}`, '--source', '--patch', '--format=%x00%S');
      const commits = log
        .split('\0')
        .slice(1)
        .map((entry) => ({ branch: entry.split('\n')[0], added: entry.match(/^\+.*/gm)?.join('\n') }));
      return {
        checkoutChanges: look(),
        leftovers: readdirSync(world.root).filter((name) => name.startsWith('.presence-')),
        remote: { commits, pullRequests: world.pullRequests() },
      };
    },
  };
}
