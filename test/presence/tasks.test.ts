import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Store } from '../../src/store/store.ts';
import { hasTasksIn } from '../../src/workspace/workspace.ts';
import { createBotWorld } from '../bot/world.ts';
import { isAlive } from '../support/processes.ts';
import { online } from '../support/setup.ts';
import { script, until } from '../support/world.ts';
import { owner } from '../workspace/tasks.ts';
import { change, inGit, task } from './task-world.ts';

const DAY = 86_400_000;

/** Ravi's task has changed a.txt, and waits in review. */
async function inReview(options = {}) {
  const world = await inGit(options);
  const daemon = await world.start();
  const ravi = world.people.colleague;
  const asked = world.sim.say(task(...change('a.txt', 'uno\n')), { from: ravi });
  const reply = (html, from = world.people.owner) => world.sim.say(html, { thread: asked, from });
  return { world, daemon, ravi, asked, reply, ...(await world.review(asked)) };
}

describe('a task', () => {
  test('two run at once beside the owner’s unfinished work, and each yes gives one pull request', async () => {
    const world = await inGit();
    world.git('switch', '-c', 'mine');
    world.write('a.txt', 'staged\n');
    world.git('add', 'a.txt');
    world.write('b.txt', 'unsaved\n');
    const before = world.checkout();
    await world.start();
    const go = join(world.scratch, 'go');
    const [ravis, danas] = [
      world.sim.say(task({ waitFor: go }, ...change('a.txt', 'uno\n')), { from: world.people.colleague }),
      world.sim.say(task({ waitFor: go }, ...change('b.txt', 'dos\n'))),
    ];
    await until(() => world.prompts().length === 2);
    await world.settle();
    world.write('../go', '');

    const { post } = await world.review(ravis);
    expect(post.text).toMatch(/^🔍 Change a.txt as asked\s+It now reads.*a.txt\s+\+1 −1.*-one\n\+uno.*A yes commits/s);
    world.sim.react(post, '👍');
    world.sim.say(`approve ${(await world.review(danas)).code}`, { thread: danas });
    for (const message of [ravis, danas]) await world.post(message, /pull request is open:\s+https:.*\/pull\/\d/);

    const files = world.branches().map((branch) => world.remote('diff', '--name-only', 'main', branch));
    expect(files).toEqual(['a.txt', 'b.txt']);
    expect(world.pullRequests().find(({ title }) => title === 'Change a.txt as asked').body).toMatch(
      new RegExp(`Asked for by Ravi.* approved by Dana Whitfield.*teams.microsoft.com/l/message/.*/${ravis.id}`),
    );
    expect(world.checkout()).toEqual(before);
  });

  test('starts when the channel’s session hands a change over, under the same first post', async () => {
    const world = await inGit();
    await world.start();
    const instruction = `script:${JSON.stringify(change('a.txt', 'uno\n'))}`;
    const asked = world.sim.say(script({ call: 'start_task', args: { instruction } }));
    await world.review(asked);
    const [channel, own] = world.prompts();
    expect([channel.cwd, own.cwd.startsWith(world.state())]).toEqual([world.root, true]);
    expect([channel.text, own.text].map((text) => text.includes('over to the tool start_task'))).toEqual([true, false]);
    expect(world.postsIn(asked).map(({ text }) => text.split(' ')[0])).toEqual(['👋', '🔍']);
    const history = JSON.parse((await world.run(['history', '--json'])).stdout);
    expect(history.map(({ origin, task, state }) => [origin, task, state])).toEqual([
      ['message', null, 'done'],
      ['job', 1, 'done'],
    ]);
  });

  test.each([{ tasks: false }, { permissions: 'deny' }])('the config %j turns them off', async (setting) => {
    const { root } = owner();
    const usual = { tasks: {}, permissions: 'ask' };
    expect([await hasTasksIn(usual, root), await hasTasksIn({ ...usual, ...setting }, root)]).toEqual([true, false]);
  });

  test('there is none outside git', async () => {
    const world = await online();
    const asked = world.sim.say('@artemis task: tidy up');
    await world.post(asked, 'You said');
    expect(world.postsIn(asked)[0].text).toContain('There are no tasks here');
    expect(world.prompts()).toMatchObject([{ cwd: world.root, text: expect.not.stringContaining('start_task') }]);
  });

  test('starts from a named branch, and a wrong name can be put right in the same thread', async () => {
    const world = await inGit();
    world.git('switch', '-c', 'next');
    world.commit('Later', { 'a.txt': 'later\n' });
    world.git('push', 'origin', 'next');
    await world.start();
    const from = (branch) => task(...change('a.txt', 'uno\n')).replace('task:', `Task from ${branch} :`);
    const asked = world.sim.say(from('--upload-pack=x'));
    await world.post(asked, '❌ There is no branch "--upload-pack=x"');
    world.sim.say(from('next'), { thread: asked });
    expect((await world.review(asked)).post.text).toMatch(/-later\n\+uno.*proposes it for next/s);
    world.sim.say(from('main'), { thread: asked });
    await world.post(asked, 'started from another branch');
  });

  test('starts when a waiting instruction is edited into one', async () => {
    const world = await inGit();
    await world.start();
    world.sim.say(script({ waitFor: join(world.scratch, 'never') }));
    const asked = world.sim.say('@artemis change a.txt');
    await world.post(asked, 'queued');
    world.sim.edit(asked, task(...change('a.txt', 'uno\n')));
    expect((await world.review(asked)).post.text).toContain('+uno');
  });

  test('a cancelled one keeps its edits for retry, also with an agent that takes no tools', async () => {
    const world = await inGit({ env: { STAND_IN_NO_MCP: '1' } });
    await world.start();
    const asked = world.sim.say(
      task({ write: 'b.txt', text: 'dos\n' }, { waitFor: join(world.scratch, 'go') }, { say: 'Done.' }),
    );
    await until(() => world.journal('permission').length);
    await world.post(world.sim.say('@artemis status'), /Running.*a task/);
    world.sim.say('stop!', { thread: asked });
    await world.post(asked, '🛑 Cancelled by');
    world.sim.say('diff', { thread: asked });
    await world.post(asked, /^1 file changed.*\+dos/s);
    world.write('../go', '');
    world.sim.say('retry', { thread: asked });
    await world.review(asked);
    expect(new Set(world.prompts().map(({ cwd }) => cwd)).size).toBe(1);
    await world.settle();
    expect(JSON.stringify(world.prompts())).not.toContain('start_task');
  });

  test('a fifth waits for a slot, and the channel’s session does not', async () => {
    const world = await inGit({ sim: { throttle: false } });
    await world.start();
    const asked = [1, 2, 3, 4, 5].map(() =>
      world.sim.say(task({ waitFor: join(world.scratch, 'go') }, { say: 'Nothing to do.' })),
    );
    await world.post(asked[4], 'queued behind 4');
    await until(() => world.prompts().length === 4);
    await world.settle();
    world.write('../go', '');
    await world.post(asked[4], /^Nothing to do/);
  });
});

describe('after a hand-over', () => {
  /** Both the channel's turn and the task's are under way. */
  async function handedOver() {
    const world = await inGit();
    const daemon = await world.start();
    const [go, never] = ['go', 'never'].map((name) => ({ waitFor: join(world.scratch, name) }));
    const instruction = `script:${JSON.stringify([go, ...change('a.txt', 'uno\n')])}`;
    const asked = world.sim.say(script({ call: 'start_task', args: { instruction } }, never), {
      thread: world.sim.say('A topic'),
    });
    await until(() => world.prompts().length === 2);
    return { world, daemon, asked, told: (words) => world.postsIn(asked).filter(({ text }) => text.includes(words)) };
  }

  test('a kill is told once, and retry runs the task alone, once', async () => {
    const { world, daemon, asked, told } = await handedOver();
    await daemon.kill();
    await world.start();
    await world.post(asked, 'I was shut down');
    world.write('../go', '');
    world.sim.say('retry', { thread: asked });
    await world.review(asked);
    world.sim.say('retry', { thread: asked });
    await world.post(asked, 'nothing to retry');
    expect([told('I was shut down').length, world.prompts().length]).toEqual([1, 3]);
  });

  test('deleting the instruction stops both, with one post', async () => {
    const { world, asked, told } = await handedOver();
    world.sim.remove(asked);
    await world.post(asked, 'the instruction was deleted');
    await world.settle();
    const history = JSON.parse((await world.run(['history', '--json'])).stdout);
    expect(history.slice(0, 2).map(({ state }) => state)).toEqual(['cancelled', 'cancelled']);
    expect(told('the instruction was deleted')).toHaveLength(1);
  });
});

describe('with no sandbox', () => {
  test('an edit of a hook, an ignored or secret file, a file outside or the owner’s packages asks', async () => {
    const world = await inGit({
      files: { 'config/.env': 'DB_PASSWORD=Maple-Kettle-71\n', 'package.json': '{}', 'node_modules/left/index.js': '' },
    });
    await world.start();
    const paths = ['.github/hooks/x.json', 'dist/x.js', 'config/.env', '../../x', 'node_modules/left/index.js'];
    const asked = world.sim.say(task(...paths.map((path) => ({ write: path, text: 'x' }))));
    for (const index of paths.keys())
      world.sim.say(`approve ${(await world.request(asked, index + 1)).code}`, { thread: asked });
  });

  test('a command asks with the diff so far, and a standing approval ends with the first edit', async () => {
    const world = await inGit({ teamsConfig: { allowCommands: ['npm test'] } });
    await world.start();
    const steps = [{ ask: 'npm test' }, { write: 'a.txt', text: 'uno\n' }, { ask: 'git status' }, { ask: 'npm test' }];
    const asked = world.sim.say(task(...steps, { say: 'Tested.' }));
    const { post, code } = await world.request(asked);
    expect(post.text).toMatch(/npm test.*changes so far.*\+uno/s);
    expect([post.text.includes('always'), world.journal('permission').length]).toEqual([false, 3]);
    world.sim.say(`approve ${code}`, { thread: asked });
    await world.review(asked);
    expect(world.postsIn(asked).filter(({ text }) => text.includes('has no sandbox, so I ask'))).toHaveLength(1);
  });
});

describe('a review', () => {
  test('a plain reply revises it, the old yes is void, and a later yes updates the pull request', async () => {
    const { world, asked, reply, ravi, code } = await inReview();
    const plain = (...steps) => script(...steps).replace('@artemis ', '');
    reply('why though', ravi);
    await world.post(asked, 'You said: why though');
    reply(plain(...change('a.txt', 'eins\n')), ravi);
    const second = await world.review(asked, 2);
    reply(`approve ${code}`);
    await world.post(asked, `${code} is already closed`);
    reply(`approve ${second.code}`, ravi);
    await world.post(asked, `Only Dana Whitfield can approve ${second.code}`);
    reply(`approve ${second.code}`);
    await world.post(asked, 'pull request is open');

    reply(script(...change('b.txt', 'zwei\n')), ravi);
    const third = await world.review(asked, 3);
    expect(third.post.text).toContain('updates its pull request');
    reply(`approve ${third.code}`);
    await world.post(asked, 'pull request is updated');
    const [branch, ...more] = world.branches();
    expect([more, world.pullRequests().length]).toEqual([[], 1]);
    expect(['a', 'b'].map((name) => world.remote('show', `${branch}:${name}.txt`))).toEqual(['eins', 'zwei']);
  });

  test('a yes takes what was shown, whatever the worktree holds by then', async () => {
    const { world, asked, reply, code } = await inReview();
    reply(script({ write: 'a.txt', text: 'sneaked in\n' }, { waitFor: join(world.scratch, 'never') }));
    await until(() => world.journal('permission').length === 2);
    reply(`approve ${code}`);
    await world.post(asked, 'pull request is open');
    expect(world.remote('show', `${world.branches()[0]}:a.txt`)).toBe('uno');
  });

  test('a reason has it revised, and the asker’s plain no discards it', async () => {
    const { world, asked, reply, ravi, code } = await inReview();
    reply(`reject ${code} script:${JSON.stringify(change('a.txt', 'eins\n'))}`);
    expect((await world.review(asked, 2)).post.text).toContain('+eins');
    reply('reject', ravi);
    await world.post(asked, 'discarded the change');
    await until(() => world.worktrees().length === 0 && !world.git('for-each-ref', 'refs/presence'));
    reply('@artemis and now?');
    await world.post(asked, 'You said');
    expect([world.prompts().at(-1).cwd, world.branches()]).toEqual([world.root, []]);
  });

  test('apply is all or nothing, and an approver’s undo takes it back', async () => {
    const { world, asked, reply, ravi, code } = await inReview();
    world.write('a.txt', 'mine\n');
    reply(`apply ${code}`);
    const again = await world.review(asked, 2);
    expect([again.post.text, world.read('a.txt')]).toEqual([expect.stringMatching(/❌.*a\.txt/), 'mine\n']);
    world.write('a.txt', 'one\n');
    reply(`apply ${again.code}`);
    await world.post(asked, '📥');
    expect([world.read('a.txt'), world.branches()]).toEqual(['uno\n', []]);
    reply('undo that', ravi);
    await world.post(asked, 'Only an approver can undo');
    reply('undo that');
    await world.post(asked, '↩️');
    expect(world.read('a.txt')).toBe('one\n');
  });

  test('the thread hears that an applied change stays, when the agent reverts it or a revision is rejected', async () => {
    const { world, asked, reply, code } = await inReview();
    reply(`apply ${code}`);
    await world.post(asked, '📥');
    reply(script(...change('a.txt', 'one\n')));
    await world.post(asked, /now changes nothing.*stays in my owner’s working tree/);
    reply(script(...change('a.txt', 'eins\n')));
    reply(`reject ${(await world.review(asked, 2)).code}`);
    await world.post(asked, /discarded the change.*stays in my owner’s working tree/);
    reply('undo');
    await world.post(asked, '↩️');
    expect(world.read('a.txt')).toBe('one\n');
  });

  test('a refused push and a missing gh lose nothing', async () => {
    const { world, asked, reply, code } = await inReview();
    world.remote('config', 'receive.hideRefs', 'refs/heads/artemis');
    reply(`approve ${code}`);
    const again = await world.review(asked, 2);
    expect(again.post.text).toMatch(/could not publish.*rejected/s);
    world.remote('config', '--unset', 'receive.hideRefs');
    world.program('gh', 'echo "To get started, run: gh auth login" >&2; exit 4');
    reply(`approve ${again.code}`);
    await world.post(asked, /pushed to the branch.*github.com\/acme\/shop\/compare.*gh auth login/s);
    expect(world.branches()).toHaveLength(1);
  });

  test('a kill just after the pull request was opened leaves one, and one post', async () => {
    const { world, daemon, asked, reply, code } = await inReview();
    world.program('gh', `${world.gh}\n[ "$2" = create ] && kill -9 ${daemon.child.pid}\nexit 0`);
    reply(`approve ${code}`);
    await daemon.ended;
    world.program('gh', world.gh);
    await world.run(['--once']);
    const told = world.postsIn(asked).filter(({ text }) => text.includes('pull request is open'));
    expect([told, world.pullRequests(), world.branches()].map(({ length }) => length)).toEqual([1, 1, 1]);
  });

  test('holds no process, shows in status, and lapses after 7 days, as an unfinished task does', async () => {
    const { world, daemon, asked, code } = await inReview();
    const question = { say: '❓ Shall I go on?' };
    const [edited, untouched] = [task({ write: 'b.txt', text: 'dos\n' }, question), task(question)].map((html) =>
      world.sim.say(html),
    );
    for (const message of [edited, untouched]) await world.post(message, /^❓/);
    const { pid } = world.journal('start').find(({ cwd }) => cwd === world.prompts()[0].cwd);
    await until(async () => !(await isAlive(pid)));
    await world.post(world.sim.say('@artemis status'), `waiting for Dana Whitfield (${code}): Change a.txt`);
    await daemon.stop();
    world.leap(7.1 * DAY);
    await world.start();
    await world.post(asked, `Nobody answered the review ${code} in 7 days`);
    await world.post(edited, 'discarded its unfinished edits');
    await until(() => world.worktrees().length === 0);
    expect(world.postsIn(untouched)).toHaveLength(2);
  });

  test('a yes is for the agent’s later question, and "new" is for the task’s session', async () => {
    const { world, asked, reply } = await inReview();
    reply(script({ write: 'b.txt', text: 'dos\n' }, { say: '❓ Shall I go on?' }));
    await world.post(asked, /^❓/);
    reply('@artemis new');
    await world.post(asked, '🆕');
    reply('yes');
    expect((await world.review(asked, 2)).post.text).toContain('2 files changed');
    expect(world.prompts().map(({ sessionId }) => sessionId === world.prompts()[0].sessionId)).toEqual([
      true,
      true,
      false,
    ]);
  });

  test('a deleted worktree is made again from the same commit, so apply undoes nothing newer', async () => {
    const { world, asked, reply } = await inReview();
    rmSync(world.state('worktrees'), { recursive: true });
    world.commit('Later', { 'b.txt': 'later\n' });
    world.git('push', 'origin', 'main');
    const go = join(world.scratch, 'never');
    reply(script({ waitFor: go }));
    await until(() => world.prompts().length === 2);
    reply(`apply ${(await world.review(asked)).code}`);
    await world.post(asked, '📥');
    expect([world.read('a.txt'), world.read('b.txt')]).toEqual(['uno\n', 'later\n']);
    await world.post(asked, 'folder was deleted');
  });

  test('a bot’s has buttons: an approver applies or approves, and the asker may only reject', async () => {
    const world = await inGit({}, createBotWorld);
    await world.start();
    const { owner: dana, colleague } = world.people;
    const asked = ['a', 'b', 'c'].map((name) =>
      world.sim.say(task(...change(`${name}.txt`, 'new\n')), { from: colleague }),
    );
    const click = async (n, title, by) => world.bot.click((await world.review(asked[n])).post, title, by);
    for (const title of ['Approve', 'Apply to the checkout'])
      expect(await click(0, title, colleague)).toContain('Only Dana Whitfield can approve');
    await click(0, 'Apply to the checkout', dana);
    await click(1, 'Approve', dana);
    await click(2, 'Reject', colleague);
    for (const [n, words] of ['📥', 'pull request is open', 'discarded'].entries()) await world.post(asked[n], words);
    expect(['a', 'b', 'c'].map((name) => world.read(`${name}.txt`))).toEqual(['new\n', 'two\n', '']);
    expect(world.branches().map((branch) => world.remote('diff', '--name-only', 'main', branch))).toEqual(['b.txt']);
  });

  test('there is none for a change that adds a secret, until a plain reply has that mended', async () => {
    const world = await inGit({ teamsConfig: { permissions: 'allow' } });
    await world.start();
    const asked = world.sim.say(task(...change('settings.json', '{"password":"Birch-Kettle-28"}\n')));
    await world.post(asked, /cannot put this change up for review. It adds a secret: settings.json/);
    expect(world.postsIn(asked)).toHaveLength(2);
    world.sim.say(script(...change('settings.json', '{}\n')).replace('@artemis ', ''), { thread: asked });
    await world.review(asked);
  });
});

test('with 15 unfinished tasks a new one is refused, and a published or stopped one makes room', async () => {
  const { world, asked, reply, code } = await inReview();
  const other = world.sim.say(task(...change('a.txt', 'eins\n')));
  await world.review(other);
  // Thirteen more in other threads, which wait for the second one's review.
  const store = new Store(world.state());
  for (let id = 3; id <= 15; id++) {
    store.run("INSERT INTO tasks SELECT ?, 'other', open, touched_at, detail FROM tasks WHERE id = 2", id);
    store.run('INSERT INTO task_steps SELECT NULL, ?, request, detail FROM task_steps WHERE task = 2', id);
  }
  store.close();
  const last = world.sim.say(task({ waitFor: join(world.scratch, 'never') }));
  await world.post(last, '❌ 15 tasks are unfinished');
  reply(`approve ${code}`);
  await world.post(asked, 'pull request is open');
  world.sim.say('retry', { thread: last });
  await until(() => world.prompts().length === 3);
  await until(() => !existsSync(world.prompts()[0].cwd));

  world.sim.say('stop', { thread: last });
  await world.review(world.sim.say(task(...change('b.txt', 'dos\n'))));
  await world.post(last, 'I needed room for another task');
});
