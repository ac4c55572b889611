import { cached } from '../../runtime/cache.ts';
import { type Address, conversationOf } from '../address.ts';
import { failedAs, TeamsError } from '../errors.ts';
import type { Author, Person } from '../message.ts';
import type { Directory } from '../teams.ts';
import { accountOf, type Us } from './activity.ts';
import type { Connector } from './connector.ts';

interface Member {
  aadObjectId?: string;
  /** Some endpoints name the Entra id so. */
  objectId?: string;
  name?: string;
  email?: string;
  userPrincipalName?: string;
  userRole?: string;
  tenantId?: string;
}

const idOf = ({ aadObjectId, objectId }: Member): string | undefined => (aadObjectId ?? objectId)?.toLowerCase();

/** Who people are, as the bot sees them: only the members of the channels that it is in. */
export class Roster implements Directory {
  constructor(
    private readonly connector: Connector,
    private readonly us: Us,
  ) {}

  /** By the path that names them. */
  readonly #member = cached((path) =>
    this.connector.get<Member>(path, 'look up a person').catch((error: unknown) => {
      if (failedAs(error, 'gone')) return null;
      throw error;
    }),
  );

  /** Only a whole roster shows mail addresses, which often differ from sign-in names. */
  readonly everyoneIn = cached((conversation) => this.#list(conversation));

  readonly chatWith = cached(async (userId): Promise<Address> => {
    const chat = { isGroup: false, members: [{ id: userId }], bot: accountOf(this.connector.registration, this.us) };
    const { id } = await this.connector.open(chat, {}, { doing: 'open a chat' });
    if (!id) throw new TeamsError('unconfirmed', 'Teams gave the chat no id.', 'Check the network or proxy.');
    return { kind: 'chat', chatId: id };
  });

  /** A user who is signed in to Graph only reads for the bot, and gains no rights by that. */
  async me(): Promise<null> {
    return null;
  }

  /** A channel that cannot be asked matters only if no other knows them. */
  async person(idOrAddress: string): Promise<Person | null> {
    let failure: unknown;
    for (const { channelId } of this.us.channels) {
      const member = await this.#find(channelId, idOrAddress.toLowerCase()).catch((error: unknown) => {
        failure = error;
      });
      const id = member && idOf(member);
      if (id) return { id, name: member.name ?? null };
    }
    if (failure) throw failure;
    return null;
  }

  async isMember(author: Author, where: Address): Promise<boolean> {
    const member = !author.external && (await this.#find(conversationOf(where), author.id));
    if (!member || !this.#inTenant(member) || !(member.userRole || member.userPrincipalName)) return false;
    return (member.userRole ?? 'user').toLowerCase() === 'user' && !/#EXT#/i.test(member.userPrincipalName ?? '');
  }

  /** Read anew each time, as an approver may just have been added. */
  async membersOf(chatId: string): Promise<string[]> {
    return (await this.#list(chatId)).flatMap((one) => idOf(one) ?? []);
  }

  async #list(conversation: string): Promise<Member[]> {
    const members: Member[] = [];
    for (let next = ''; ; ) {
      const page = await this.connector.get<{ members?: Member[]; continuationToken?: string }>(
        `/${encodeURIComponent(conversation)}/pagedmembers?pageSize=500${next}`,
        'list the members',
      );
      members.push(...(page.members ?? []));
      if (!page.continuationToken) return members;
      next = `&continuationToken=${encodeURIComponent(page.continuationToken)}`;
    }
  }

  async #find(conversation: string, key: string): Promise<Member | null | undefined> {
    if (!key.includes('@'))
      return this.#member(`/${encodeURIComponent(conversation)}/members/${encodeURIComponent(key)}`);
    const members = (await this.everyoneIn(conversation)).filter((member) => this.#inTenant(member));
    return (
      members.find(({ userPrincipalName }) => userPrincipalName?.toLowerCase() === key) ??
      members.find(({ email }) => email?.toLowerCase() === key)
    );
  }

  #inTenant({ tenantId }: Member): boolean {
    return !tenantId || tenantId.toLowerCase() === this.connector.registration.tenantId;
  }
}
