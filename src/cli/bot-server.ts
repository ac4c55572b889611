import type { Config } from '../config/config.ts';
import type { HealthReport } from '../daemon/health.ts';
import type { Log } from '../daemon/log.ts';
import { objectionTo } from '../requests/request.ts';
import { SECOND } from '../runtime/time.ts';
import { withholdBotSecret } from '../teams/auth/saved-bots.ts';
import { botPassword } from '../teams/bot/connector.ts';
import type { ClickCheck } from '../teams/bot/inbox.ts';
import type { Core } from './core.ts';

/** Lets a bot's activities in: over sockets, or through an HTTP server that lasts as long as the process. */
export async function serveBot(core: Core, { bot: settings }: Config, health: HealthReport, log: Log): Promise<void> {
  if (!core.bot || !settings) return;
  const { connector, history, source } = core.bot;
  botPassword(settings);
  withholdBotSecret(settings.appId);
  const receiver = core.bot.receiver(objectionBy(core), (...answer) => core.outbox.answerOffer(...answer));
  health.asBot(settings);
  history.onReader = (channelId, reader) => health.readBy(channelId, reader);
  source.onCatchUp = (channelId, error) => health.report(`catch-up ${channelId}`, error);
  if (settings.connection === 'socket') {
    const { Regions } = await import('../teams/bot/regions.ts');
    return source.receive(new Regions(connector, receiver, (...change) => health.region(...change)));
  }
  const [{ serveHttp }, { botEndpoint }, { callbackRoute }] = await Promise.all([
    import('../daemon/http.ts'),
    import('../teams/bot/endpoint.ts'),
    import('./gateway-callback.ts'),
  ]);
  source.receive();
  const { url } = await serveHttp([callbackRoute(core, log), botEndpoint(connector, receiver)], log);
  log(`The bot's endpoint is ${url}/api/messages`);
}

/** Only foretells, for the clicker's sake. The verdict is still judged like any other. */
function objectionBy({ requests, outbox }: Core): ClickCheck {
  return async (conversation, code, { by, at, approve, messageId }) => {
    const found = requests.withCode(conversation, code);
    // A click can overtake Teams' word that the card is posted.
    if (found?.post) await outbox.outcome(found.post, AbortSignal.timeout(2 * SECOND));
    const request = found && requests.get(found.id);
    if (!request) return 'I no longer know this request.';
    const objection = objectionTo(request, { by, at, state: approve ? 'approved' : 'rejected' });
    if (objection || request.delivered?.messageId === messageId) return objection?.words ?? null;
    return `Teams did not confirm this card. Use a newer copy of it, or reply with the code ${code} as it says.`;
  };
}
