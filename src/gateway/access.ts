import { cached } from '../runtime/cache.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { explain, Problem } from '../runtime/problem.ts';
import type { Address, Channel } from '../teams/address.ts';
import { missingScopes } from '../teams/auth/scopes.ts';
import { claimsOf } from '../teams/auth/tokens.ts';
import { failedAs } from '../teams/errors.ts';
import type { GraphClient } from '../teams/graph/client.ts';
import { messagesPath, reading } from '../teams/graph/messages.ts';
import { type NamedChannel, sameChannel } from './ids.ts';

const LINK_HINT = 'In MSTEAMS_ALLOWED_CHANNEL_IDS, put the link to the channel (⋯ beside its name, then Copy link).';

/** What this process can reach in Teams, and why not. */
export class Access {
  constructor(
    private readonly graph: GraphClient,
    private readonly configured: Channel[],
    /** Given in bot mode, where only the daemon hears answers. */
    private readonly daemonRuns: (() => boolean) | null,
  ) {}

  get listens(): boolean {
    return !this.daemonRuns;
  }

  /** Why no answer can be heard anywhere, if that is so. */
  whyUnheard(): string | null {
    if (!this.daemonRuns || this.daemonRuns()) return null;
    return `With a bot only the daemon hears answers, and it is not running. Start it with ${ourCommand('--detach')}.`;
  }

  /** Throws unless an answer written there could be read. A real read, since scopes alone do not settle that. */
  async verifyReadable(address: Address): Promise<void> {
    const whyUnheard = this.whyUnheard();
    if (whyUnheard) throw new Problem(whyUnheard);
    if (this.listens) await this.graph.get(`${messagesPath(address)}?$top=1`, reading(address));
  }

  /** The scopes that the token lacks. A bot needs none, and a token that cannot be read shows none. */
  async missing(): Promise<{ chat: string[]; channel: string[] }> {
    const token = this.listens ? await this.graph.tokens.get() : '';
    if (!claimsOf(token).scp) return { chat: [], channel: [] };
    return { chat: missingScopes('chat', token), channel: missingScopes('channel', token) };
  }

  /** Graph posts in a channel only by way of its team. */
  async addressOf(named: NamedChannel): Promise<Address> {
    const { channelId, teamId } = named;
    const channel = teamId
      ? { channelId, teamId }
      : (this.configured.find((one) => sameChannel(one, named)) ?? (await this.#search(channelId)));
    return { kind: 'channel', ...channel };
  }

  readonly #search = cached(async (channelId): Promise<Channel> => {
    const unknown = (cause: string): Problem =>
      new Problem(`The team of ${channelId} is not known. ${cause}`, LINK_HINT);
    const list = (path: string, doing: string): Promise<{ id: string }[]> => this.graph.list(path, { doing });
    const teams = await list('/me/joinedTeams', 'list your teams').catch((error: unknown) => {
      throw failedAs(error, 'forbidden') ? unknown(error.message) : error;
    });
    let cause = 'None of your teams has this channel.';
    for (const { id: teamId } of teams) {
      try {
        const channels = await list(`/teams/${encodeURIComponent(teamId)}/channels?$select=id`, 'list channels');
        const found = channels.find(({ id }) => sameChannel({ channelId: id }, { channelId }));
        if (found) return { teamId, channelId: found.id };
      } catch (error) {
        // One closed or archived team must not hide the others.
        if (!failedAs(error, 'forbidden', 'gone')) throw error;
        cause = explain(error);
      }
    }
    throw unknown(cause);
  });
}
