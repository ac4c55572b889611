import type { Config } from '../../config/config.ts';
import { jobsQuotedBy } from '../../requests/quotes.ts';
import { explain } from '../../runtime/problem.ts';
import type { Store } from '../../store/store.ts';
import { type Address, isShared } from '../../teams/address.ts';
import type { Message, Person } from '../../teams/message.ts';
import type { Directory } from '../../teams/teams.ts';
import { isAddressed } from '../../teams/text/handle.ts';
import { type Job, sourceOf } from '../jobs/jobs.ts';
import { approversOf } from './access.ts';
import { commandIn } from './commands.ts';

/** Of a thread's or chat's jobs, those that a message is a reply to. In a shared chat, only a quote makes it one. */
export function threadOf(store: Store, message: Message, jobs: Job[], name: string): Job[] {
  if (!isShared(message.address) || !jobs.length) return jobs;
  const quoted = jobsQuotedBy(store, message);
  // A retry belongs with the instruction that it repeats.
  const instructionOf = (job: Job): string | number => {
    const earlier = jobs.find(({ id }) => 'of' in job.origin && id === job.origin.of);
    return sourceOf(job)?.id ?? (earlier ? instructionOf(earlier) : job.id);
  };
  const meant = jobs.filter(({ id }) => quoted.includes(id)).map(instructionOf);
  if (meant.length) return jobs.filter((job) => meant.includes(instructionOf(job)));
  return isAddressed(message.prose, name) && commandIn(message, name) === 'retry' ? jobs : [];
}

/** The approvers who would see a job's request or, if there are none, a sentence that says why. */
export async function respondersFor(
  config: Config,
  directory: Directory,
  { address, asker }: Job,
): Promise<Person[] | string> {
  try {
    const approvers = await approversOf(config, directory);
    if (!approvers.length) return 'This needs an approval, and I know of no approver: see teamsConfig.approvers.';
    const present = await whoSees(approvers, directory, address, [asker]);
    if (present.length) return present;
    const whom = approvers.map(({ name }) => name ?? 'an approver').join(' or ');
    return `This needs an approval from ${whom}, who cannot see this chat. Ask me in a channel, or in a chat with them.`;
  } catch (error) {
    return `I could not find out who may approve. ${explain(error)}`;
  }
}

/** The approvers who see what is posted at an address. `alone` is whoever has that chat with our bot, if it is one. */
export async function approversAt(
  config: Config,
  directory: Directory,
  address: Address,
  alone: Person[],
): Promise<Person[]> {
  return whoSees(await approversOf(config, directory), directory, address, alone);
}

async function whoSees(people: Person[], directory: Directory, address: Address, alone: Person[]): Promise<Person[]> {
  if (address.kind === 'channel') return people;
  const members = address.shared ? await directory.membersOf(address.chatId) : alone.map(({ id }) => id);
  return people.filter(({ id }) => members.includes(id));
}
