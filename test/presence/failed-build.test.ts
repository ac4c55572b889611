import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { setUp } from '../support/setup.ts';
import { checkout } from '../support/world.ts';

const ANSWER = [
  String.raw`The build looks for its cache in C:\Users\kim\.azure\_cache, and the mail test prints:`,
  'Error: socket hang up',
  'So api/__main__.py never starts.',
];

test.skipIf(process.platform === 'win32')(
  'a colleague picks our name under a failed build’s card, and asks why',
  async () => {
    const model = await startModel(({ toolResults }) =>
      toolResults.length
        ? { text: ANSWER.join('\n\n') }
        : { tool: 'view', args: { path: world.path('appsettings.json') } },
    );
    onTestFinished(() => model.close());
    const world = await setUp({
      speed: 1,
      config: { federationName: 'Release Helper', copilotCommand: [copilotPath] },
    });
    Object.assign(world.env, copilotEnv(model, world.scratch));
    world.write('appsettings.json', '{ "Smtp": { "Host": "mail.example", "Password": "Cedar-Lantern-48" } }');
    const tsx = join(checkout, 'node_modules', '.bin', 'tsx');
    await world.start([], { command: tsx, args: [join(checkout, 'scripts', 'teams-presence.ts'), '--interval', '2'] });

    const { sim, people } = world;
    const root = sim.postCard({
      type: 'AdaptiveCard',
      body: [
        { type: 'TextBlock', text: 'Build 4127 failed' },
        { type: 'FactSet', facts: [{ title: 'Stage', value: 'mail tests' }] },
      ],
      actions: [{ type: 'Action.OpenUrl', title: 'View', url: 'https://ci.example/runs/4127' }],
    });
    sim.say(`<p>${sim.pick('Release Helper')}&nbsp;why did this fail??</p>`, { thread: root, from: people.colleague });
    const answer = await world.post(root, 'never starts');

    expect(model.requests[0].lastUser).toMatch(
      /> Build 4127 failed.*Stage: mail tests.*ci\.example\/runs\/4127.*why did this fail/s,
    );
    expect(model.requests[1].toolResults[0]).toMatch(/secret/i);
    expect(JSON.stringify(model.requests)).not.toContain('Cedar-Lantern');
    expect(
      answer.text
        .split('\n')
        .filter((line) => line.trim())
        .slice(0, -1),
    ).toEqual(ANSWER);
    expect(world.postsIn(root)).toHaveLength(2);
  },
);
