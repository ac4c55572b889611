import { ourCommand } from '../runtime/invocation.ts';
import { explain } from '../runtime/problem.ts';
import { SECOND, within } from '../runtime/time.ts';
import type { HEALTH, ToolOutput } from './contract.ts';
import type { Gateway } from './gateway.ts';
import { isChannelId, isUserId } from './ids.ts';
import type { GatewaySettings } from './settings.ts';

const TIMEOUT_MS = 25 * SECOND;
const LOST_WITHOUT: Record<string, string> = {
  'Chat.Create': 'no chat with another person',
  'Chat.Read': 'no question or approval in a chat',
  'ChatMessage.Send': 'no post in a chat',
  'User.ReadBasic.All': 'no look-up of people',
  'ChannelMessage.Send': 'no post in a channel',
  'ChannelMessage.Read.All': 'no question or approval in the fallback channel',
};

/** Calls nothing in Graph, so it is safe in a dry run, where it shows what going live would need. */
export async function checkHealth(gateway: Gateway): Promise<ToolOutput<typeof HEALTH>> {
  const { settings, reach, audit, store } = gateway;
  const { users, channels, dryRun } = settings;
  const [missing, auditFault] = await Promise.all([
    within(TIMEOUT_MS, neededScopes(gateway)).catch(explain),
    audit.verify().catch(explain),
  ]);
  const scopes = Array.isArray(missing) ? missing : [];
  const signInFault = Array.isArray(missing) ? null : (missing ?? 'The sign-in gave no token in time.');
  const lacks = scopes.map((scope) => `${scope} (${LOST_WITHOUT[scope]})`).join(', ');
  const scopeFault =
    lacks &&
    `The token lacks ${lacks}. Sign in through your own app registration with ${ourCommand('login')}, and give it these.`;
  const whyUnheard = reach.whyUnheard();
  const listFault = uselessEntries(settings);
  return {
    status: auditFault || (!dryRun && (signInFault || scopeFault || whyUnheard || listFault)) ? 'degraded' : 'ok',
    service: 'msteams-mcp',
    checks: {
      configuration: 'loaded',
      dependencies: 'available',
      allowlist:
        users.length || channels.length
          ? listFault || 'ok'
          : 'Empty, which denies everyone. Set MSTEAMS_ALLOWED_USER_IDS.',
      store: store.folder,
      audit_log: auditFault ?? 'ok',
      sign_in: signInFault ?? 'ok',
      scopes: signInFault ? 'unknown' : scopeFault || 'ok',
      ...(reach.listens ? {} : { daemon: whyUnheard ?? 'ok' }),
    },
    dry_run: dryRun,
    allowed_user_ids: users,
    allowed_channel_ids: channels.map(({ channelId }) => channelId),
    missing_scopes: scopes,
  };
}

/** Entries such as `*` or a channel's name. A dry run takes them as targets, but Teams knows nobody by them. */
function uselessEntries({ users, channels }: GatewaySettings): string {
  const named = (variable: string, entries: string[], hint: string): string =>
    entries.length ? `In ${variable}, nothing in Teams can match ${entries.join(', ')}. ${hint}` : '';
  const badUsers = users.filter((id) => !isUserId(id));
  const badChannels = channels.map(({ channelId }) => channelId).filter((id) => !isChannelId(id));
  return [
    named('MSTEAMS_ALLOWED_USER_IDS', badUsers, "List each person's mail address or Entra object id."),
    named('MSTEAMS_ALLOWED_CHANNEL_IDS', badChannels, "List each channel's link or id."),
  ]
    .join(' ')
    .trim();
}

/** Of the missing scopes, those that the allowed targets call for. */
async function neededScopes({ teams, reach, settings }: Gateway): Promise<string[]> {
  const { users, channels, fallback } = settings;
  // Signs in, as the user or as the bot, with no wait for a turn to post.
  await teams.sender.ready(AbortSignal.abort());
  const [chat, channel] = [await reach.missing('chat'), await reach.missing('channel')];
  const needed = [channels.length && 'ChannelMessage.Send', fallback && 'ChannelMessage.Read.All'];
  return [...(users.length ? chat : []), ...channel.filter((scope) => needed.includes(scope))];
}
