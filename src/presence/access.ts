import type { Address } from '../teams/address.ts';
import { TeamsError } from '../teams/errors.ts';
import type { Author, Person } from '../teams/message.ts';
import type { Presence } from './presence.ts';

/** What someone may do. */
export interface Standing {
  instructs: boolean;
  approves: boolean;
  /** The look-up that failed, if that is why they may not instruct. */
  doubt?: TeamsError;
}

type Parts = Pick<Presence, 'config' | 'teams'>;

/** In a chat nobody else sees what is asked, so being a member is not enough there. */
export async function standingOf({ config, teams }: Parts, author: Author, where: Address): Promise<Standing> {
  let doubt: TeamsError | undefined;
  const unlessFailed = (check: Promise<boolean>): Promise<boolean> =>
    check.catch((error: unknown) => {
      if (!(error instanceof TeamsError)) throw error;
      doubt = error;
      return false;
    });
  const isAmong = async (list: string[]): Promise<boolean> => {
    if (list.includes(author.id)) return true;
    const addresses = list.filter((entry) => entry.includes('@'));
    const matches = addresses.map((entry) => unlessFailed(teams.person(entry).then((one) => one?.id === author.id)));
    return (await Promise.all(matches)).includes(true);
  };

  const owns = await unlessFailed(teams.me().then((me) => me?.id === author.id));
  const approves = config.approvers ? await isAmong(config.approvers) : owns;
  const instructs =
    owns ||
    (where.kind === 'chat' && approves) ||
    (config.allow === 'members'
      ? where.kind === 'channel' && (await unlessFailed(teams.isMember(author, where)))
      : await isAmong(config.allow));
  return { instructs, approves, doubt: instructs ? undefined : doubt };
}

/** Those of the approvers whom the directory knows. An id needs no look-up to count. */
export async function approversOf({ config, teams }: Parts): Promise<Person[]> {
  const lookUps = config.approvers?.map(async (entry) => {
    if (entry.includes('@')) return teams.person(entry);
    return (await teams.person(entry).catch(() => null)) ?? { id: entry, name: null };
  });
  const people = await Promise.all(lookUps ?? [teams.me()]);
  return [...new Map(people.flatMap((person) => (person ? [[person.id, person] as const] : []))).values()];
}
