import type { AadUserConversationMember, Chat, User } from '@microsoft/microsoft-graph-types';
import { cached } from '../../runtime/cache.ts';
import { type Address, NOTES_ID } from '../address.ts';
import { claimsOf } from '../auth/tokens.ts';
import { failedAs } from '../errors.ts';
import { GRAPH_ORIGIN } from '../http.ts';
import type { Author, Person } from '../message.ts';
import type { Directory } from '../teams.ts';
import type { GraphClient } from './client.ts';

const SELECT = '$select=id,displayName,userType,userPrincipalName,mail';
const LOOK_UP = { doing: 'look up a person' };

export const NOTES: Address = { kind: 'chat', chatId: NOTES_ID };

const toPerson = (user: User): Person => ({ id: (user.id ?? '').toLowerCase(), name: user.displayName ?? null });

export async function membersOf(graph: GraphClient, chatId: string): Promise<string[]> {
  const path = `/chats/${encodeURIComponent(chatId)}/members`;
  const members = await graph.list<AadUserConversationMember>(path, { doing: "list the chat's members" });
  return members.flatMap(({ userId }) => userId?.toLowerCase() ?? []);
}

/** People as the signed-in user sees them. */
export class GraphDirectory implements Directory {
  readonly #chats = new Map<string, Address>();
  #me?: { token: string; person: Person };

  constructor(private readonly graph: GraphClient) {}

  readonly #user = cached(async (key): Promise<User | null> => {
    try {
      return await this.graph.get<User>(`/users/${encodeURIComponent(key)}?${SELECT}`, LOOK_UP);
    } catch (error) {
      if (!failedAs(error, 'gone', 'refused')) throw error;
    }
    if (!key.includes('@')) return null;
    // Someone's mail address often differs from their sign-in name, and a guest's always does.
    const filter = encodeURIComponent(`mail eq '${key.replaceAll("'", "''")}'`);
    return (await this.graph.page<User>(`/users?$filter=${filter}&${SELECT}`, LOOK_UP)).items[0] ?? null;
  });

  /** Read anew with each new token, which may be another account's. */
  async me(): Promise<Person> {
    const token = await this.graph.tokens.get();
    if (this.#me?.token !== token) {
      this.#me = { token, person: toPerson(await this.graph.get(`/me?${SELECT}`, { doing: 'say who is signed in' })) };
    }
    return this.#me.person;
  }

  async person(idOrAddress: string): Promise<Person | null> {
    const user = await this.#user(idOrAddress);
    return user && toPerson(user);
  }

  async isMember(author: Author): Promise<boolean> {
    const { tid } = claimsOf(await this.graph.tokens.get());
    if (author.external || (tid && author.tenantId && author.tenantId !== tid.toLowerCase())) return false;
    const user = await this.#user(author.id);
    // The least scope hides userType, but a guest's sign-in name still shows them.
    return user !== null && user.userType !== 'Guest' && !/#EXT#/i.test(user.userPrincipalName ?? '');
  }

  async membersOf(chatId: string): Promise<string[]> {
    return chatId === NOTES_ID ? [(await this.me()).id] : membersOf(this.graph, chatId);
  }

  async chatWith(userId: string): Promise<Address> {
    const me = await this.me();
    if (userId === me.id) return NOTES;
    const key = `${me.id} ${userId}`;
    const address = this.#chats.get(key) ?? (await this.#openChat([me.id, userId]));
    this.#chats.set(key, address);
    return address;
  }

  async #openChat(userIds: string[]): Promise<Address> {
    const members = userIds.map((id) => ({
      '@odata.type': '#microsoft.graph.aadUserConversationMember',
      roles: ['owner'],
      'user@odata.bind': `${GRAPH_ORIGIN}/v1.0/users('${id.replaceAll("'", "''")}')`,
    }));
    const chat = await this.graph.post<Chat>('/chats', { chatType: 'oneOnOne', members }, 'open a chat');
    return { kind: 'chat', chatId: chat.id ?? '' };
  }
}
