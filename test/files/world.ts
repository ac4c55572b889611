import { AZ_SCOPES } from '../../src/simulator/graph/tokens.ts';
import { setUp } from '../support/setup.ts';
import { built, until } from '../support/world.ts';

export const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);
export const WITH_FILES = [...AZ_SCOPES, 'Files.ReadWrite.All', 'Chat.ReadWrite'];

export const attach = (path) => ({ call: 'attach_file', args: { path } });

/** A running daemon whose stand-in has our tools, and whose sign-in has these scopes. */
export async function withScopes(scopes, create = undefined, { allow, ...options } = {}) {
  const teamsConfig = { agentCommand: [process.execPath, built, 'stand-in'], allow };
  const world = await setUp({ teamsConfig, sim: { throttle: false }, ...options }, create);
  world.sim.az.scopes = scopes;
  return Object.assign(world, { daemon: await world.start() });
}

/** What these posts carry, as a person can open it. */
export const carried = ({ sim }, posts, person = sim.people.colleague) => ({
  pictures: posts.flatMap((post) => sim.picturesIn(post)).map(({ bytes }) => Buffer.from(bytes)),
  files: posts.flatMap((post) => sim.filesIn(post, person)).map(({ bytes }) => Buffer.from(bytes).toString()),
});

export const offerIn = ({ sim, bot, log }, nth = 1) =>
  until(() => sim.posts.filter((post) => bot.app.offers.has(post))[nth - 1], log);
