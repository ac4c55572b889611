import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { AcpAgent } from '../../src/agent/acp/agent.ts';
import { COPILOT } from '../../src/agent/copilot/dialect.ts';
import { APP_SCOPES } from '../gateway/client.ts';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { isAlive, pidIn } from '../support/processes.ts';
import { setUp } from '../support/setup.ts';
import { checkout, until } from '../support/world.ts';

const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);
const bash = (command, more = {}) => ({ tool: 'bash', args: { command, description: 'A harmless look', ...more } });
const instructionOf = (lastUser) => lastUser.replace(/.*^Instruction from [^\n]*\n/ms, '');

async function withCopilot(respond, { teamsConfig = {}, speed = 3 } = {}) {
  const model = await startModel((seen) => respond({ ...seen, instruction: instructionOf(seen.lastUser) }));
  onTestFinished(() => model.close());
  const world = await setUp({ speed, teamsConfig, config: { copilotCommand: [copilotPath] } });
  Object.assign(world.env, copilotEnv(model, world.scratch));
  return Object.assign(world, { model });
}

test.skipIf(process.platform === 'win32')(
  'from the checkout, with the user’s own copilot: ask, approve, run, answer, and remember after a restart',
  async () => {
    const world = await withCopilot(
      ({ instruction, toolResults, messages }) => {
        if (instruction.includes('what did'))
          return { text: `You asked for ${JSON.stringify(messages).match(/the (walrus) file/)?.[1]}.` };
        return toolResults.length
          ? { text: `It says **${toolResults[0].split('\n')[0]}**.` }
          : bash('echo tusks | tee walrus.txt');
      },
      { speed: 1 },
    );
    world.configure({}, { copilotCommand: 'copilot' });
    world.write('AGENTS.md', 'Always mind the narwhal.');
    world.write(
      '.github/skills/launch-team/SKILL.md',
      '---\nname: launch-team\ndescription: Launches a team\n---\nRun it.',
    );
    const own = join(world.scratch, 'bin', 'copilot');
    writeFileSync(own, `#!/bin/sh\ntouch "${own}.ran"\nexec "${copilotPath}" "$@"\n`);
    chmodSync(own, 0o755);
    // As npx starts it: the checkout's tools come first on PATH.
    const tools = join(checkout, 'node_modules', '.bin');
    const how = {
      command: join(tools, 'tsx'),
      args: [join(checkout, 'scripts', 'teams-presence.ts'), '--interval', '2'],
      env: { PATH: tools + delimiter + world.env.PATH, COPILOT_ALLOW_ALL: 'true' },
    };
    const daemon = await world.start([], how);
    expect(existsSync(`${own}.ran`)).toBe(true);

    const message = world.sim.say('@artemis make the walrus file', { from: world.people.colleague });
    const { post } = await world.request(message);
    expect(world.postsIn(message)[0].text).toContain('👋 Got it, Ravi. Working on: make the walrus file…');
    expect(post.text.replaceAll('\u00a0', ' ')).toContain('echo tusks | tee walrus.txt');
    expect(existsSync(world.path('walrus.txt'))).toBe(false);
    world.sim.react(post, '👍');
    expect((await world.post(message, 'It says')).html).toContain('<strong>tusks</strong>');
    expect(readFileSync(world.path('walrus.txt'), 'utf8')).toBe('tusks\n');
    expect(JSON.stringify(world.model.requests[0].messages)).toMatch(/mind the narwhal/);
    expect(JSON.stringify(world.model.requests[0].messages)).toMatch(/launch-team/);

    await world.run(['--stop']);
    await daemon.ended;
    await world.start([], how);
    await world.post(world.sim.say('@artemis what did I ask?'), 'You asked for walrus.');
  },
);

test('the five example instructions need one approval each, and none after "always"', async () => {
  const examples = [
    "what's the status of all teams?",
    'launch the frontend team',
    'pause backend',
    'tell infra to focus on the auth module',
    'sweep learnings across all domains',
  ];
  const world = await withCopilot(({ instruction, toolResults }) => {
    if (!toolResults.length) return { tool: 'skill', args: { skill: 'federation' } };
    const n = examples.findIndex((example) => instruction.includes(example));
    return n < 0 || toolResults.at(-1).includes('exit code')
      ? { text: `Result: ${toolResults.at(-1)}` }
      : bash(`node scripts/federation.cjs --task ${n}`);
  });
  world.write('scripts/federation.cjs', 'console.log("ran", process.argv[3])');
  await world.start();
  for (const requests of [1, 0]) {
    for (const [n, example] of examples.entries()) {
      const message = world.sim.say(`@artemis ${example}`);
      if (requests) world.sim.say(`always ${(await world.request(message)).code}`, { thread: message });
      await world.post(message, `Result: ran ${n}`);
      expect(world.postsIn(message)).toHaveLength(2 + requests);
    }
  }
});

test('chat text reaches no slash command, and an allow-all that was saved with the session is off', async () => {
  const world = await withCopilot(({ instruction, toolResults }) =>
    instruction.includes('touch') && !toolResults.length
      ? bash('touch made')
      : { text: `Heard ${instruction.slice(0, 19)}` },
  );
  const daemon = await world.start();
  await world.post(world.sim.say('@artemis /allow-all'), 'Heard @artemis /allow-all');
  await world.post(world.sim.say('/allow-all @artemis'), 'Heard /allow-all @artemis');
  await daemon.stop();

  const { DatabaseSync } = await import('@photostructure/sqlite');
  const db = new DatabaseSync(world.state('presence.db'));
  const sessionId = db.prepare('SELECT id FROM sessions').get().id;
  db.close();
  // As when the owner resumes the session in a terminal, from our mirror of their Copilot home.
  const mirror = readdirSync(world.scratch, { recursive: true }).find((path) => path.endsWith('hook-plan'));
  const env = { ...world.env, COPILOT_HOME: join(world.scratch, mirror, '..') };
  const owner = new AcpAgent(
    () => ({ argv: [copilotPath, '--acp'], cwd: world.root, env, dialect: COPILOT }),
    () => {},
  );
  const hooks = { sessionId, signal: new AbortController().signal, progress() {}, permit: async () => false };
  for (const text of ['/autopilot', '/allow-all', 'touch'])
    await owner.run({ ...hooks, prompt: async () => ({ text, images: [] }) });
  await owner.stop();
  expect(existsSync(world.path('made'))).toBe(true);

  await world.start();
  await world.request(world.sim.say('@artemis touch'));
});

test('cancel ends the shell, and a detached team outlives cancel and stop and reports in no other thread', async () => {
  const wait = (file) => `echo $$ > ${file}; for i in $(seq 600); do [ -e ${file}.go ] && break; sleep 0.1; done`;
  const world = await withCopilot(
    async ({ instruction, toolResults }) => {
      if (toolResults.at(-1)?.includes('detached command with')) return { text: 'The team has finished.' };
      if (toolResults.length) return { text: 'Launched.' };
      if (instruction.includes('launch'))
        return bash(wait(instruction.match(/launch (\w+)/)[1]), { mode: 'async', detach: true });
      if (instruction.includes('build')) return bash(wait('shell'));
      world.write('early.go', '');
      await until(async () => !(await isAlive(early)));
      await world.polls(3);
      return { text: 'Four.' };
    },
    { teamsConfig: { permissions: 'allow' } },
  );
  await world.start();
  for (const name of ['early', 'team']) await world.post(world.sim.say(`@artemis launch ${name}`), 'Launched.');
  const [early, team] = [await pidIn(world.path('early')), await pidIn(world.path('team'))];

  const sum = world.sim.say('@artemis two and two');
  await world.post(sum, /^(?!👋)/);
  expect(world.postsIn(sum)[1].text).toMatch(/^Four\./);

  const build = world.sim.say('@artemis build');
  const shell = await pidIn(world.path('shell'));
  world.sim.say('cancel', { thread: build });
  await world.post(build, 'Cancelled');
  await until(async () => !(await isAlive(shell)));
  await world.run(['--stop']);
  await world.run(['--once']);
  expect(await isAlive(team)).toBe(true);
  const reports = world.sim.posts.filter(({ text }) => text.includes('has finished'));
  expect(reports.filter(({ threadId }) => threadId === sum.id || threadId === build.id)).toEqual([]);
});

test('a pasted image reaches the model, two threads work at once, and a model’s failure is one', async () => {
  const arrived = new Set();
  const world = await withCopilot(
    async ({ instruction, messages }) => {
      if (instruction.includes('break')) return { status: 400 };
      if (instruction.includes('look'))
        return { text: `Image: ${JSON.stringify(messages).includes('data:image/png;base64')}` };
      const [word] = instruction.match(/left|right/);
      arrived.add(word);
      await until(() => arrived.size === 2);
      return { text: `Only ${word}` };
    },
    { teamsConfig: { sessions: 'thread' } },
  );
  await world.start();
  await world.post(world.sim.say(`@artemis look <img src="${world.sim.image(PNG, 'image/png')}">`), 'Image: true');
  const [left, right] = [world.sim.say('@artemis left'), world.sim.say('@artemis right')];
  await world.post(left, 'Only left');
  await world.post(right, 'Only right');
  await world.post(world.sim.say('@artemis break'), /❌.*400/s);
});

test('a sub-agent’s text is no part of the answer', async () => {
  const task = { agent_type: 'explore', name: 'look', description: 'Look', prompt: 'look around', mode: 'sync' };
  const world = await withCopilot(({ lastUser, toolResults }) => {
    if (!lastUser.includes('Instruction from')) return { text: 'Notes.' };
    return toolResults.length ? { text: `It made ${toolResults[0].match(/Notes/)}.` } : { tool: 'task', args: task };
  });
  await world.start();
  expect((await world.post(world.sim.say('@artemis look'), 'It made')).text).toMatch(/^It made Notes\./);
});

const ending = async (world, html) => {
  const message = world.sim.say(`@artemis ${html}`);
  return (await world.post(message, /^(?!👋)/)).text.replace(/\s*🤖.*$/s, '');
};

test('Copilot’s own notices are taken out of an answer, and the model’s like words are not', async () => {
  const quoted = ['Do not merge. ', 'Info: will retry in 9 s', '. It prints ', 'Error: socket hang up'];
  let tries = 0;
  const world = await withCopilot(({ instruction }) => {
    if (instruction.includes('quote')) return { text: quoted };
    return tries++ ? { text: 'The answer.' } : { text: 'The ans', broken: true };
  });
  // With a secret file some tools are off, which Copilot announces.
  world.write('.env', 'DB_PASSWORD=Maple-Kettle-71');
  await world.start();
  expect(await ending(world, 'quote')).toBe(quoted.join(''));
  expect(await ending(world, 'again')).toBe('The answer.');
});

test('an answer outlasts an update of the to-do list, and a failure after it', async () => {
  const query = "INSERT OR REPLACE INTO todos (id, title, status) VALUES ('a', 'Look', 'done')";
  const world = await withCopilot(({ messages }) => {
    const last = JSON.stringify(messages.at(-1));
    if (last.includes('@artemis')) return { text: 'Two pass.', tool: 'sql', args: { description: 'Note', query } };
    return JSON.stringify(messages).includes('then break') ? { status: 400 } : { text: 'Noted.' };
  });
  await world.start();
  expect(await ending(world, 'look')).toBe('Two pass.\n \nNoted.');
  expect(await ending(world, 'look, then break')).toMatch(/^❌ 400.*Two pass\./s);
});

test('an image that the model refuses is named once, and later answers are clean', async () => {
  const world = await withCopilot(({ messages }) =>
    JSON.stringify(messages).includes('data:image')
      ? { status: 400, message: 'Could not process image' }
      : { text: 'Hi.' },
  );
  await world.start();
  expect(await ending(world, `look <img src="${world.sim.image(PNG, 'image/png')}">`)).toMatch(
    /^Hi\.\s+⚠️ The model refused/,
  );
  expect(await ending(world, 'greet')).toBe('Hi.');
});

test('when a session keeps failing, the post says what mends it', async () => {
  const world = await withCopilot(({ messages }) =>
    JSON.stringify(messages).includes('poison') ? { status: 400 } : { text: 'Hi.' },
  );
  await world.start();
  await ending(world, 'poison');
  expect(await ending(world, 'greet')).toMatch(/^❌.*"@artemis new"/s);
  await ending(world, 'new');
  expect(await ending(world, 'greet')).toBe('Hi.');
});

test.each([
  ['the next instruction', null, /^⚠️ I stopped the command/],
  ['cancel', 'cancel', /^🛑 Cancelled/],
])('a command left running does not hold back the answer, and gives way to %s', async (_, reply, last) => {
  const world = await withCopilot(
    ({ instruction, toolResults }) => {
      if (!instruction.includes('serve')) return { text: 'Hi.' };
      return toolResults.length ? { text: 'It is up.' } : bash('echo $$ > shell; sleep 100', { mode: 'async' });
    },
    { teamsConfig: { permissions: 'allow' }, speed: reply ? 5 : 30 },
  );
  await world.start();
  const message = world.sim.say('@artemis serve');
  expect((await world.post(message, 'It is up.')).text).toMatch(/^It is up\..*still running/s);
  const shell = await pidIn(world.path('shell'));
  expect(await isAlive(shell)).toBe(true);
  if (reply) world.sim.say(reply, { thread: message });
  expect(await ending(world, 'greet')).toMatch(/^Hi\.(\nDana Whitfield)?$/);
  expect(world.postsIn(message).at(-1).text).toMatch(last);
  await until(async () => !(await isAlive(shell)));
});

test('a plain yes answers a question that is asked while a command is left running', async () => {
  const world = await withCopilot(
    ({ lastUser, toolResults }) => {
      if (lastUser.includes('go ahead')) return { text: 'Migrated.' };
      return toolResults.length ? { text: 'It is up. Shall I migrate?' } : bash('sleep 100', { mode: 'async' });
    },
    { teamsConfig: { permissions: 'allow' }, speed: 5 },
  );
  await world.start();
  const message = world.sim.say('@artemis serve');
  await world.post(message, /Shall I migrate.*still running/s);
  world.sim.say('go ahead', { thread: message });
  await world.post(message, 'Migrated.');
});

test('a channel’s session reads its own files, and nothing of a chat’s session', async () => {
  let results = [];
  const world = await withCopilot(
    ({ instruction, toolResults, messages }) => {
      if (instruction.includes('salaries')) return { text: 'Noted.' };
      const own = messages[0].content.match(/\S+session-state[\\/][\w-]{36}/)[0];
      const other = readdirSync(dirname(own)).find((name) => name.length === 36 && !own.endsWith(name));
      const calls = [
        { tool: 'grep', args: { pattern: 'salar', paths: [dirname(own)], output_mode: 'content' } },
        { tool: 'view', args: { path: join(dirname(own), other, 'events.jsonl'), view_range: [1, 3] } },
        { tool: 'sql', args: { description: 'Look', database: 'session_store', query: 'SELECT * FROM turns' } },
        { tool: 'sql', args: { description: 'Look', query: 'SELECT 6 * 7' } },
        { tool: 'view', args: { path: own } },
      ];
      results = toolResults;
      return calls[toolResults.length] ?? { text: 'Looked.' };
    },
    { teamsConfig: { chats: ['notes'] } },
  );
  world.sim.az.scopes = APP_SCOPES;
  await world.start();
  world.sim.say('@artemis salaries', { chat: '48:notes' });
  await until(() => world.sim.posts.some(({ text }) => text.includes('Noted.')));
  await world.post(world.sim.say('@artemis look around'), 'Looked.');
  const denied = expect.stringContaining('Other sessions are private');
  expect(results).toEqual([
    denied,
    denied,
    denied,
    expect.stringContaining('42'),
    expect.stringContaining('workspace.yaml'),
  ]);
});
