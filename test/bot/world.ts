import { BotService } from '../../src/simulator/bot/service.ts';
import { createWorld, until } from '../support/world.ts';

/** A world whose config names a bot, with Dana as its approver. Without `graph`, az is signed out. */
export async function createBotWorld({ teamsConfig = {}, graph = true, ...options } = {}) {
  const world = await createWorld(options);
  const { sim, configure, close } = world;
  const bot = await new BotService(sim).listen();
  const registration = { appId: bot.app.appId, tenantId: sim.tenantId };
  sim.az.signedIn = graph;
  Object.assign(world.env, {
    TEAMS_PRESENCE_BOT_URL: bot.url,
    TEAMS_APP_PASSWORD: bot.authority.password,
    SERVER_PORT: '0',
  });

  const extended = Object.assign(world, {
    bot,
    configure: (teams = {}) => configure({ bot: registration, approvers: [sim.people.owner.mail], ...teams }),

    /** Starts the daemon, and waits until Teams can reach it, which is before it has caught up. */
    async reachable() {
      const daemon = world.spawn();
      bot.endpoint = await until(() => {
        if (daemon.child.exitCode !== null) throw new Error(`The daemon exited: ${daemon.output.stderr}`);
        return daemon.output.stdout.match(/http:\S+\/api\/messages/)?.[0];
      });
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
