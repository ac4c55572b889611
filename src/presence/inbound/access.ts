import type { Config } from '../../config/config.ts';
import { explain } from '../../runtime/problem.ts';
import type { Address } from '../../teams/address.ts';
import { asTeamsError, type TeamsError } from '../../teams/errors.ts';
import type { Author, Person } from '../../teams/message.ts';
import type { Directory } from '../../teams/teams.ts';

/** What someone may do. */
export interface Rights {
  instructs: boolean;
  approves: boolean;
  /** The look-up that failed, if that is why they may not instruct. */
  unchecked?: TeamsError;
  /** Whom they can ask, if they may not instruct. */
  approvers?: Person[];
}

type Rules = Pick<Config, 'allow' | 'approvers' | 'chats'>;

/** Anyone can open a chat with a bot, out of the owner's sight. So being a member is enough only in a listed one. */
export async function rightsOf(rules: Rules, directory: Directory, author: Author, where: Address): Promise<Rights> {
  let unchecked: TeamsError | undefined;
  const unlessFailed = (check: Promise<boolean>): Promise<boolean> =>
    check.catch((error: unknown) => {
      unchecked = asTeamsError(error);
      return false;
    });
  const isAmong = async (list: string[]): Promise<boolean> => {
    if (list.includes(author.id)) return true;
    const addresses = list.filter((entry) => entry.includes('@'));
    const matches = addresses.map((entry) =>
      unlessFailed(directory.person(entry).then((one) => one?.id === author.id)),
    );
    return (await Promise.all(matches)).includes(true);
  };

  const owns = await unlessFailed(directory.me().then((me) => me?.id === author.id));
  const approves = rules.approvers ? await isAmong(rules.approvers) : owns;
  const instructs =
    owns ||
    (where.kind === 'chat' && approves) ||
    (rules.allow === 'members'
      ? (where.kind === 'channel' || rules.chats.includes(where.chatId)) &&
        (await unlessFailed(directory.isMember(author, where)))
      : await isAmong(rules.allow));
  if (instructs) return { instructs, approves };
  return { instructs, approves, unchecked, approvers: await approversOf(rules, directory).catch(() => []) };
}

/** Those of the approvers whom the directory knows. An id needs no look-up to count. */
export async function approversOf({ approvers }: Rules, directory: Directory): Promise<Person[]> {
  const lookUps = approvers?.map(async (entry) => {
    if (entry.includes('@')) return directory.person(entry);
    return (await directory.person(entry).catch(() => null)) ?? { id: entry, name: null };
  });
  const people = await Promise.all(lookUps ?? [directory.me()]);
  return [...new Map(people.flatMap((person) => (person ? [[person.id, person] as const] : []))).values()];
}

/** Whose machine this is or, if that cannot be told, a sentence that says why. A bot's setup names its owner first. */
export async function ownerOf(rules: Rules, directory: Directory): Promise<Person | string> {
  try {
    const owner = (await directory.me()) ?? (await approversOf(rules, directory))[0];
    return owner ?? 'This runs for my owner, who for a bot is the first of teamsConfig.approvers. I know of none.';
  } catch (error) {
    return `I could not find out who my owner is. ${explain(asTeamsError(error))}`;
  }
}
