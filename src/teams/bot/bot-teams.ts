import type { Log } from '../../daemon/log.ts';
import type { Store } from '../../store/store.ts';
import { type Address, conversationOf } from '../address.ts';
import { failedAs, TeamsError } from '../errors.ts';
import type { GraphClient } from '../graph/client.ts';
import { type HttpCall, WRITES } from '../http.ts';
import type { Sender, Teams } from '../teams.ts';
import { accountOf, timeIn, type Us } from './activity.ts';
import { activityOf } from './compose.ts';
import { type BotRegistration, botUrls, Connector } from './connector.ts';
import { offerOrUpload } from './files.ts';
import { GraphHistory } from './graph-history.ts';
import { type ClickCheck, Inbox, type OnConsent, Receiver } from './inbox.ts';
import { PushSource } from './push.ts';
import { Roster } from './roster.ts';

/** What the daemon needs to let activities in. */
export interface Bot {
  connector: Connector;
  history: GraphHistory;
  source: PushSource;
  receiver(check: ClickCheck, onConsent: OnConsent): Receiver;
}

/** Teams as a registered bot sees it: activities come to us, and posts go through the Bot Framework's connector. */
export function botTeams(
  registration: BotRegistration,
  us: Us,
  store: Store,
  asUser: GraphClient,
  log: Log,
): { teams: Teams; bot: Bot } {
  // A service URL is trusted only as long as the keys that vouched for it are.
  const inbox = new Inbox(store, `${registration.tenantId} by ${botUrls().keys}`);
  const connector = new Connector(registration, () => inbox.serviceUrl());
  const history = new GraphHistory(connector, asUser, us.name);
  const source = new PushSource(connector, inbox, history, log);
  return {
    teams: { source, sender: botSender(connector, us, history), directory: new Roster(connector, us) },
    bot: { connector, history, source, receiver: (check, onConsent) => new Receiver(us, inbox, check, onConsent, log) },
  };
}

function botSender(connector: Connector, us: Us, history: GraphHistory): Sender {
  const from = accountOf(connector.registration, us);
  return {
    ready: (signal) => connector.http.writable(signal),
    find: (address, part, ageMs) => history.find(address, part, ageMs),
    isDeleted: (thread) => history.isDeleted(thread),
    place: offerOrUpload,

    async post(address, part) {
      const activity = { ...activityOf(part), from };
      const thread = pathOf(address);
      const call = writing(thread, `post in the ${address.kind}`);
      const id =
        address.kind === 'chat' || address.threadId
          ? (await connector.write('POST', `${thread}/activities`, activity, call)).id
          : (await connector.open({ isGroup: true, activity, bot: from }, { channel: { id: address.channelId } }, call))
              .activityId;
      // Teams may accept a post without naming it. That one cannot be edited, but it must not be sent again.
      return { id: id || 'unnamed', at: timeIn(id ?? '') ?? connector.now() };
    },

    async edit(address, messageId, part) {
      const thread = pathOf(address.kind === 'channel' ? { threadId: messageId, ...address } : address);
      const path = `${thread}/activities/${encodeURIComponent(messageId)}`;
      const activity = { ...activityOf(part), from, id: messageId };
      await connector.write('PUT', path, activity, writing(thread, 'edit a post')).catch((error: unknown) => {
        // A bot may always edit its posts. This is one conversation that it has left, and no reason to stop editing.
        throw failedAs(error, 'forbidden') ? new TeamsError('gone', error.message, error.hint) : error;
      });
    },
  };
}

/** Each thread has an allowance of its own, but a 429 holds them all. */
const writing = (thread: string, doing: string): HttpCall => ({ doing, allowances: [thread], heldBy: WRITES });

function pathOf(address: Address): string {
  const thread = address.kind === 'channel' && address.threadId ? `;messageid=${address.threadId}` : '';
  return `/${encodeURIComponent(conversationOf(address) + thread)}`;
}
