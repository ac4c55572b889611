import { expect, test } from 'vitest';
import { setUpBot } from '../bot/setup.ts';
import { installTeamsCli } from '../bot/teams-cli.ts';
import { setUp } from '../support/setup.ts';
import { hasTmux, inTerminal } from '../support/terminal.ts';
import { built } from '../support/world.ts';

/** The wizard at its first question, in a project with no channel. */
async function wizardIn(world) {
  world.write('federate.config.json', JSON.stringify({ copilotCommand: [process.execPath, built, 'stand-in'] }));
  world.env.LANG = 'C.UTF-8';
  const { teamId, channelId } = world.sim.channel;
  const link = `https://teams.microsoft.com/l/channel/${encodeURIComponent(channelId)}/General?groupId=${teamId}`;
  const terminal = inTerminal(world, ['setup']);
  await terminal.shows('How should the agent appear in Teams?');
  return { ...terminal, link };
}

test.runIf(hasTmux)('the wizard brings the agent online as myself', async () => {
  const world = await setUp({ config: null });
  const { enter, link } = await wizardIn(world);
  await enter('', 'What name will people mention?');
  await enter('@Artemis', 'Paste a link');
  await enter(link, 'Who else may approve?');
  await enter('ravi@contoso.example', 'introduce it in the channel?');
  await enter('', 'Exit 0');
  await world.settle();
  expect(world.sim.posts[0]).toMatchObject({ from: world.people.owner, text: expect.stringContaining('is online') });
});

test.runIf(hasTmux)('the wizard brings the agent online as a bot', async () => {
  const world = await setUpBot({ connection: 'socket', speed: 1 });
  delete world.env.TEAMS_APP_PASSWORD;
  const cli = installTeamsCli(world, {});
  const { enter, tmux, link } = await wizardIn(world);
  tmux('send', 'Down');
  await enter('', 'What name will people mention?');
  await enter('artemis', 'Paste a link');
  await enter(link, 'Who else may approve?');
  await enter('', 'Register a bot named artemis');
  await enter('', 'Is the app in the team?');
  await enter('', 'introduce it in the channel?');
  await enter('', 'Exit 0');
  await world.post(world.bot.mention('hello'), 'You said');
  expect([cli().apps.length, world.sim.az.runs]).toEqual([1, 0]);
});
