import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createAgent } from '../../src/agent/launch.ts';
import { aborted } from '../../src/runtime/time.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { folderWith } from '../secrets/project.ts';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { checkout, until } from '../support/world.ts';

const bash = (command, more = {}) => ({ tool: 'bash', args: { command, description: 'A look', ...more } });
/** Writes `name`, waits for `name.go`, then writes `name.done`. */
const gated = (name) =>
  `touch ${name}; for i in $(seq 400); do [ -e ${name}.go ] && break; sleep 0.1; done; touch ${name}.done`;
const detached = (name) => bash(gated(name), { mode: 'async', detach: true });
const script = (...steps) => `script: ${JSON.stringify(steps)}`;

function withAgent(argv, isCopilot = true, env = {}) {
  const [root, data] = [folderWith({}), folderWith({})];
  for (const [name, value] of Object.entries({ XDG_DATA_HOME: data, COPILOT_HOME: join(data, 'own'), ...env }))
    vi.stubEnv(name, value);
  const agent = createAgent({ argv, isCopilot }, root, new Secrets(null, {}));
  onTestFinished(async () => {
    await agent.stop();
    vi.unstubAllEnvs();
  });
  let sessionId = null;
  function run(text, more = {}) {
    const steers = [];
    const heard = { asked: [], overtaken: [], news: [], steps: [] };
    const result = agent.run({
      sessionId,
      signal: new AbortController().signal,
      progress: ({ step }) => heard.steps.push(step),
      permit: async ({ detail }) => heard.asked.push(detail) > 0,
      steering: {
        pending: () => steers.length > 0,
        take: async () => ({ text: steers.splice(0).join('\n'), images: [] }),
      },
      overtaken: (said) => heard.overtaken.push(said),
      lateNews: (said) => heard.news.push(said),
      async prompt({ id }) {
        if (more.sessionId !== null) sessionId = id;
        return { text, images: [] };
      },
      ...more,
    });
    return { ...heard, result, steer: (words) => steers.push(words) };
  }
  const path = (name) => join(root, name);
  return {
    agent,
    run,
    path,
    has: (name) => existsSync(path(name)),
    go: (name) => writeFileSync(path(`${name}.go`), ''),
  };
}

const withStandIn = () => withAgent([process.execPath, join(checkout, 'dist', 'teams-presence.js'), 'stand-in']);

async function withCopilot(respond, ...flags) {
  const model = await startModel(respond);
  onTestFinished(() => model.close());
  const world = withAgent([copilotPath, ...flags], true, copilotEnv(model, folderWith({})));
  return { ...world, model, told: () => JSON.stringify(model.requests.at(-1).messages.slice(1)) };
}

const answered = (text) => ({ end: 'answered', text });

describe('with the stand-in', () => {
  test('steering waits for the running call, and comes before the next', async () => {
    const { run } = withStandIn();
    const turn = run(script({ tool: 'Build', ms: 1000 }, { ask: 'deploy' }, { say: 'Deployed.' }));
    await until(() => turn.steps.includes('Build'));
    turn.steer('Use blue');
    expect(await turn.result).toEqual(answered(expect.stringMatching(/^You said: Use blue/)));
    expect([turn.asked, turn.overtaken]).toEqual([[], []]);
  });

  test('steering withdraws a request that waits', async () => {
    const turn = withStandIn().run(script({ ask: 'deploy' }), {
      async permit(_, over) {
        turn.steer('Use blue');
        await aborted(over);
        return true;
      },
    });
    expect((await turn.result).text).toMatch(/^You said: Use blue/);
  });

  test('an answer that steering overtakes is handed on', async () => {
    const turn = withStandIn().run(script({ say: 'Red it is.' }), {
      progress: () => turn.overtaken.length || turn.steer('Use blue'),
    });
    expect((await turn.result).text).toMatch(/^You said: Use blue/);
    expect(turn.overtaken).toEqual(['Red it is.']);
  });

  test('a parked turn ends with what it had said, and its session carries on', async () => {
    const { run } = withStandIn();
    const turn = run(script({ say: 'Deploying.' }, { ask: 'deploy' }, { say: 'Done.' }), {
      permit: async () => 'parked',
    });
    expect(await turn.result).toEqual({ end: 'parked', text: 'Deploying.' });
    expect((await run(script({ recall: true })).result).text).toContain('Deploying.');
  });

  test('a session with a detached command stays open among too many, and reports to the turn that started it', async () => {
    const { agent, run, path, go } = withStandIn();
    const launch = run(script({ report: 'The team has finished.', until: path('team.go') }, { say: 'Launched.' }));
    await launch.result;
    const other = run(script({ say: 'Four.' }));
    await other.result;
    for (let n = 0; n < 9; n++) await run('hello', { sessionId: null }).result;
    await agent.closeIdle([]);
    go('team');
    await until(() => launch.news.length);
    expect([launch.news, other.news]).toEqual([['The team has finished.'], []]);
  });
});

describe('with an agent that names no shell', () => {
  const command = {
    sessionUpdate: 'tool_call',
    toolCallId: 'a',
    title: 'Launch',
    kind: 'execute',
    status: 'completed',
  };
  const thenSays = [{ result: { stopReason: 'end_turn' } }, { wait: 1500 }, 'It has ', { wait: 300 }, 'finished.'];

  test.each([
    ['goes whole to the last turn, if that ran a command', [command], ['It has finished.']],
    ['is dropped if the last turn ran none', [], []],
  ])('idle text %s', async (_, calls, news) => {
    const { run } = withAgent([process.execPath, join(checkout, 'test', 'support', 'raw-agent.mjs')], false);
    const first = run(JSON.stringify([...calls, 'Launched.', ...thenSays]));
    expect(await first.result).toEqual(answered('Launched.'));
    await sleep(1400);
    expect(await run('["Four."]').result).toEqual(answered('Four.'));
    expect(first.news).toEqual(news);
  });
});

describe.skipIf(process.platform === 'win32')('with Copilot', () => {
  const steered = (first) => (seen) => (seen.lastUser.includes('Use blue') ? { text: 'Blue.' } : first(seen));

  test.each([
    ['that was approved', []],
    ['that runs unasked', ['--allow-all-tools']],
  ])('steering lets a command %s finish, and comes before the next', async (_, flags) => {
    const { run, has, go } = await withCopilot(
      steered(({ toolResults }) => (toolResults.length ? sleep(300, bash('touch red')) : bash(gated('build')))),
      ...flags,
    );
    const turn = run('Paint it');
    await until(() => has('build'));
    turn.steer('Use blue');
    await sleep(600);
    go('build');
    expect(await turn.result).toEqual(answered('Blue.'));
    expect([has('build.done'), has('red')]).toEqual([true, false]);
  });

  test('a rejection with a reason carries on, and spares the command beside it', async () => {
    const { run, has, go } = await withCopilot(steered(() => ({ calls: [bash(gated('build')), bash('touch red')] })));
    const turn = run('Paint it', {
      async permit({ detail }) {
        if (detail !== 'touch red') return true;
        await until(() => has('build'));
        turn.steer('Use blue');
        setTimeout(go, 600, 'build');
        return false;
      },
    });
    expect(await turn.result).toEqual(answered('Blue.'));
    expect([has('build.done'), has('red')]).toEqual([true, false]);
  });

  test('steering reaches a turn whose sub-agent waits for permission', async () => {
    const task = { agent_type: 'general-purpose', name: 'paint', description: 'Paint', prompt: 'Help', mode: 'sync' };
    const { run, has } = await withCopilot(
      steered(({ lastUser }) => (lastUser.includes('Paint it') ? { tool: 'task', args: task } : bash('touch red'))),
    );
    const turn = run('Paint it', { permit: async () => turn.steer('Use blue') > 0 });
    expect(await turn.result).toEqual(answered('Blue.'));
    expect(has('red')).toBe(false);
  });

  test('a command left running outlives steering, and stays the turn’s own', async () => {
    const { run, has, go, model } = await withCopilot(
      steered(({ lastUser, toolResults }) => {
        if (lastUser.includes('system_notification')) return { text: 'Built.' };
        return toolResults.length ? { text: 'Building.' } : bash(gated('build'), { mode: 'async' });
      }),
    );
    const turn = run('Paint it');
    await until(() => model.requests.length === 2);
    await sleep(1000);
    turn.steer('Use blue');
    await until(() => model.requests.length === 3);
    go('build');
    expect(await turn.result).toEqual(answered('Blue.\n\nBuilt.'));
    expect([has('build.done'), turn.overtaken, turn.news]).toEqual([true, ['Building.'], []]);
  });

  test.each([
    ['thinks', false],
    ['waits for permission', true],
  ])('steering spares a command left running while the model %s', async (_, asks) => {
    const { run, has, go, model } = await withCopilot(
      steered(({ lastUser, toolResults }) => {
        if (lastUser.includes('system_notification')) return { text: 'Built.' };
        return toolResults.length ? sleep(asks ? 0 : 1500, bash('touch red')) : bash(gated('build'), { mode: 'async' });
      }),
    );
    const turn = run('Paint it', {
      permit: async ({ detail }, over) => detail !== 'touch red' || !(await aborted(over)),
    });
    await until(() => model.requests.length === 2);
    await sleep(500);
    turn.steer('Use blue');
    await until(() => model.requests.length === 3);
    go('build');
    expect(await turn.result).toEqual(answered('Blue.\n\nBuilt.'));
    expect([has('build.done'), has('red'), turn.overtaken]).toEqual([true, false, []]);
  });

  test.each([
    ['beside it', [{ text: 'Painting.', calls: [bash(gated('build')), bash('touch red')] }], 'was interrupted'],
    [
      'left running',
      [bash(gated('build'), { mode: 'async' }), { text: 'Painting.', ...bash('touch red') }],
      'user rejected',
    ],
  ])('parking waits for a command %s, and the call can be repeated', async (_, replies, word) => {
    const { run, has, go, told } = await withCopilot(({ lastUser, toolResults }) => {
      if (lastUser.includes('Approved')) return toolResults.length ? { text: 'Red.' } : bash('touch red');
      return replies[toolResults.length] && lastUser.includes('Paint')
        ? replies[toolResults.length]
        : { text: 'Built.' };
    });
    const turn = run('Paint it', {
      async permit({ detail }) {
        if (detail !== 'touch red') return true;
        await until(() => has('build'));
        setTimeout(go, 600, 'build');
        return 'parked';
      },
    });
    expect(await turn.result).toEqual({ end: 'parked', text: 'Painting.' });
    expect([has('build.done'), has('red')]).toEqual([true, false]);
    expect(await run('Approved').result).toEqual(answered('Red.'));
    expect(has('red')).toBe(true);
    expect(told()).toContain(word);
  });

  /** Launches teams and reports on whichever it has just been told of, all in one text. `other` answers the rest. */
  const launching = (other) => (seen) => {
    const { lastUser, toolResults } = seen;
    const [, team] = /Launch (\w+)/.exec(lastUser) ?? [];
    if (team) return toolResults.length ? { text: 'Launched.' } : detached(team);
    const [, shell] = /shellId:? (\d+)/.exec(lastUser) ?? [];
    return other({ ...seen, report: shell && { text: ['Team ', `${shell} has finished.`] } });
  };

  async function launched(world, team = 'team') {
    const turn = world.run(`Launch ${team}`);
    expect(await turn.result).toEqual(answered('Launched.'));
    return turn;
  }

  test('a report while idle may run nothing, and the next prompt waits for it', async () => {
    const world = await withCopilot(
      launching(({ report, lastUser }) => {
        if (lastUser.includes('system_notification')) return sleep(1000, bash('touch red'));
        return report ?? { text: 'Four.' };
      }),
    );
    const launch = await launched(world);
    world.go('team');
    await until(() => world.model.requests.length === 3);
    const sum = world.run('Add');
    expect(await sum.result).toEqual(answered('Four.'));
    expect([launch.news, sum.news, sum.asked, world.has('red')]).toEqual([['Team 0 has finished.'], [], [], false]);
  });

  // Copilot looks at its detached commands every five seconds.
  test.each([
    ['has answered', () => sleep(7000, { text: 'Four.' })],
    ['is at work', () => bash('sleep 7')],
  ])('a report stays apart from another turn that %s', async (_, add) => {
    const world = await withCopilot(
      launching(({ report, lastUser }) => report ?? (lastUser.includes('Add') ? add() : { text: 'Four.' })),
    );
    const launch = await launched(world);
    world.go('team');
    const sum = world.run('Add');
    expect(await sum.result).toEqual(answered('Four.'));
    await until(() => launch.news.length);
    expect([launch.news, sum.news]).toEqual([['Team 0 has finished.'], []]);
  });

  // Copilot keeps the news of a detached command until the one left running has ended, and then tells of both at once.
  test('a report stays apart from that on a command which another turn has left running', async () => {
    const world = await withCopilot(
      launching(({ report, lastUser, toolResults }) => {
        if (lastUser.includes('Add'))
          return toolResults.length ? { text: 'Four.' } : bash('sleep 7', { mode: 'async' });
        return lastUser.includes('system_notification') ? { text: 'Both have ended.' } : report;
      }),
    );
    const launch = await launched(world);
    world.go('team');
    const sum = world.run('Add');
    expect(await sum.result).toEqual(answered('Four.'));
    await until(() => sum.news.length);
    expect([launch.news, sum.news]).toEqual([['Team 0 has finished.'], ['Team 1 has finished.']]);
  });

  test('two commands that end together each report to their own turn', async () => {
    const world = await withCopilot(launching(({ report }) => sleep(1500, report)));
    const turns = [await launched(world, 'one'), await launched(world, 'two')];
    for (const team of ['one', 'two']) world.go(team);
    await until(() => turns.every(({ news }) => news.length));
    expect(turns.map(({ news }) => news)).toEqual([['Team 0 has finished.'], ['Team 1 has finished.']]);
  });

  test('a command that the agent has stopped does not hold a parked turn', async () => {
    const replies = [
      bash(gated('build'), { mode: 'async' }),
      { tool: 'stop_bash', args: { shellId: '0' } },
      bash('touch red'),
    ];
    const { run } = await withCopilot(({ toolResults }) => replies[toolResults.length] ?? { text: 'Stopped.' });
    const turn = run('Paint it', { permit: async ({ detail }) => (detail === 'touch red' ? 'parked' : true) });
    expect((await turn.result).end).toBe('parked');
  }, 30_000);
});
