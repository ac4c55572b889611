import { BotService } from '../../src/simulator/bot/service.ts';
import { createWorld, until } from '../support/world.ts';

/** A world whose config names a bot, with Dana as its approver and nobody signed in. With `graph`, the bot may read. */
export async function createBotWorld({ teamsConfig = {}, graph = true, connection = undefined, ...options } = {}) {
  const world = await createWorld(options);
  const { sim, configure, close } = world;
  const bot = await new BotService(sim).listen();
  const registration = { appId: bot.app.appId, tenantId: sim.tenantId, connection };
  sim.az.signedIn = false;
  bot.app.consented = graph;
  bot.sockets.enabled = connection === 'socket';
  Object.assign(world.env, {
    TEAMS_PRESENCE_BOT_URL: bot.url,
    TEAMS_APP_PASSWORD: bot.authority.password,
    SERVER_PORT: '0',
  });

  const extended = Object.assign(world, {
    bot,
    configure: (teams = {}, top = {}) =>
      configure({ bot: registration, approvers: [sim.people.owner.mail], ...teams }, top),

    /** Starts the daemon, and waits until Teams can reach it, which is before it has caught up. */
    async reachable() {
      const daemon = world.spawn();
      const reached = await until(() => {
        if (daemon.child.exitCode !== null) throw new Error(`The daemon exited: ${daemon.output.stderr}`);
        if (bot.sockets.enabled) return bot.sockets.ready().length >= 3;
        return daemon.output.stdout.match(/http:\S+\/api\/messages/)?.[0];
      });
      if (!bot.sockets.enabled) bot.endpoint = reached;
      // Its port may be another program's once it has gone.
      daemon.child.on('exit', () => (bot.endpoint = null));
      return daemon;
    },

    async start() {
      const daemon = await extended.reachable();
      await until(() => daemon.output.stdout.includes('is listening'), world.log);
      return daemon;
    },

    close: () => close().then(() => bot.close()),
  });
  extended.configure(teamsConfig);
  return extended;
}
