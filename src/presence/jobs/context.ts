import type { Permission, Prompt } from '../../agent/agent.ts';
import type { Config } from '../../config/config.ts';
import type { Project } from '../../config/project.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import { count } from '../../runtime/words.ts';
import { isShared } from '../../teams/address.ts';
import type { Author, Message, SharedFile } from '../../teams/message.ts';
import type { Source, Teams } from '../../teams/teams.ts';
import { download } from '../files/incoming.ts';
import { rightsOf } from '../inbound/access.ts';
import { firstOriginOf, isRoutine, type Job, type Remark, sourceOf } from './jobs.ts';
import { addition, type Context, promptText, type Quotation, type Said, type Workplace } from './prompt.ts';
import { Quotations } from './quotations.ts';

/** What the asker quotes or attaches has room of its own, enough for the longest message that Teams takes. */
const MAX_ATTACHED_LENGTH = 60_000;
const MAX_CONTEXT_LENGTH = 16_000;
const MAX_REMARK_LENGTH = 6000;

interface Parts {
  config: Pick<Config, 'name' | 'allow' | 'approvers' | 'chats'>;
  project: Pick<Project, 'state'>;
  teams: Pick<Teams, 'source' | 'directory'>;
  outbox: Pick<Outbox, 'wrote'>;
}

interface Occasion {
  /** The last job that the session did in the thread. */
  before: Job | undefined;
  place?: Workplace;
  takesImages: boolean;
  attaches?: boolean;
  schedules?: boolean;
  /** The session has had this job's instruction, and is to carry on. */
  resumed?: boolean;
  /** What people have added to the job. */
  remarks?: Remark[];
  /** The tool call that was approved while the job was parked. */
  granted?: Permission;
}

/** The prompt for a job, with what the session has not yet seen of the thread. `gaps` tells the thread what is missing. */
export async function promptFor(
  { config, project, teams, outbox }: Parts,
  given: Job,
  {
    before,
    place = { is: 'checkout' },
    takesImages,
    attaches,
    schedules,
    resumed = false,
    remarks = [],
    granted,
  }: Occasion,
): Promise<{ prompt: Prompt; gaps: string }> {
  const job = withRemarks(given, remarks, resumed);
  const { input, address } = job;
  const mayInstruct = async (author: Author): Promise<boolean> =>
    (await rightsOf(config, teams.directory, author, address)).instructs;
  const quotations = new Quotations(teams.source, mayInstruct);
  quotations.images.push(...input.images);
  quotations.files.push(...(input.files ?? []));
  quotations.unreadable.push(...input.unreadable);

  const origin = firstOriginOf(job);
  const opensThread = origin.type === 'command-line' || isRoutine(origin);
  const source = sourceOf(job);
  // A thread's first post can have replies too, if it is retried or was edited into an instruction.
  const isLater = source !== null && job.askedAt > source.createdAt && !opensThread;
  const isReply =
    address.kind === 'channel' && (remarks.length > 0 || isLater || (address.threadId !== source?.id && !opensThread));
  const thread =
    (isReply && (await quotations.orNote('the earlier messages in this thread', teams.source.thread(address)))) || [];
  // Of a chat's other talk, the agent gets only what is quoted. If that cannot be read, Teams' preview stands in.
  const quotesChat = isShared(address) && input.quotes.some(({ messageId }) => messageId);
  const quotable = quotesChat ? await teams.source.thread(address).catch(() => []) : thread;
  const attached = await attachedTo(job, quotable, quotations);
  const written = resumed
    ? remarks.map(({ message }) => message)
    : [source, ...job.remarks.map(({ message }) => message)];
  quotations.files.push(...(await unpushedFiles(teams.source, job, written, thread)));
  const quotedIds = input.quotes.map(({ messageId }) => messageId);
  const unseen = thread.filter(
    (one) => !quotedIds.includes(one.id) && isUnseen(outbox, config.name, one, job, before?.askedAt),
  );
  const discussion = await discussionIn(unseen, quotations, config.name, before?.askedAt);
  const images = await quotations.fetchImages(takesImages);
  const files = quotations.files.length
    ? await download(teams.source, project.state, address, quotations.files)
    : undefined;

  const unreadable = [...quotations.unreadable, ...(files?.unreadable ?? [])];
  const withheld = quotations.withheld.size;
  const gaps = [
    unreadable.length && `I could not read: ${unreadable.join('; ')}.`,
    withheld && `I left out ${count(withheld, 'message')} from bots or people who may not instruct me.`,
    discussion.omitted && `This thread is long, so I left out ${count(discussion.omitted, 'earlier message')}.`,
  ].filter(Boolean);

  const context: Context = {
    ...discussion,
    place,
    subject: input.subject ?? discussion.subject,
    continues: before?.input.summary,
    attached,
    files: files?.paths,
    attaches,
    now: schedules ? teams.source.now() : undefined,
    unattended: origin.type === 'schedule' || origin.type === 'trigger' ? origin.type : undefined,
    steered: resumed && remarks.length > 0,
    granted,
    withheld,
    unreadable,
  };
  return { prompt: { text: promptText(config.name, job, context), images }, gaps: gaps.join(' ') };
}

/** Teams pushes a message to a bot without its files, except in a personal chat. */
async function unpushedFiles(
  source: Source,
  { address }: Job,
  written: ({ id: string } | null | undefined)[],
  thread: Message[],
): Promise<SharedFile[]> {
  if (!source.reread) return [];
  const ids = written.flatMap((message) => message?.id ?? []);
  const messages = await Promise.all(
    ids.map((id) => thread.find((one) => one.id === id) ?? source.reread?.(address, id)),
  );
  return messages.flatMap((message) => message?.files ?? []);
}

/** The job as one instruction. For a session that carries on, it is only what is new, unless nothing is. */
function withRemarks(job: Job, remarks: Remark[], resumed: boolean): Job {
  const own = {
    by: job.asker,
    input: resumed ? { ...job.input, images: [], quotes: [], files: [], unreadable: [] } : job.input,
  };
  const [first = own, ...rest] = resumed && remarks.length ? remarks : [own, ...job.remarks];
  const inputs = [first, ...rest].map(({ input }) => input);
  const input = {
    ...first.input,
    text: [first.input.text, ...rest.map((one) => addition(one.by, one.input.text))].join('\n\n'),
    images: inputs.flatMap(({ images }) => images),
    quotes: inputs.flatMap(({ quotes }) => quotes),
    files: inputs.flatMap(({ files = [] }) => files),
    unreadable: inputs.flatMap(({ unreadable }) => unreadable),
  };
  const askedAt = Math.max(job.askedAt, ...remarks.map(({ message }) => message?.createdAt ?? 0));
  return { ...job, asker: first.by, input, askedAt };
}

/**
 * What the asker quotes or attaches. A quote of an outsider stays the preview that the asker saw in their own message:
 * they have not chosen the rest, which its author can still rewrite.
 */
async function attachedTo({ input }: Job, thread: Message[], quotations: Quotations): Promise<Quotation[]> {
  const attached: Quotation[] = [];
  let room = MAX_ATTACHED_LENGTH;
  for (const quote of input.quotes) {
    const original = thread.find(({ id }) => id === quote.messageId);
    const admitted = original && (await quotations.admits(original, true));
    const whole = admitted && [original.subject, await quotations.whole(original)].filter(Boolean).join('\n');
    const one: Quotation = whole
      ? { kind: 'message', source: writerOf(original), text: whole }
      : await quotations.attached(quote);
    if (one.text.length > room) quotations.unreadable.push('the end of what you quoted or attached (it is too long)');
    if (one.text) attached.push({ ...one, text: cut(one.text, room) });
    room = Math.max(0, room - one.text.length);
  }
  return attached;
}

/** `since`: when the session last worked in this thread, if ever. */
function isUnseen(
  outbox: Pick<Outbox, 'wrote'>,
  name: string,
  message: Message,
  job: Job,
  since: number | undefined,
): boolean {
  if (
    [sourceOf(job), job.origin.message, ...job.remarks.map((one) => one.message)].some(
      (one) => one?.id === message.id,
    ) ||
    message.createdAt > job.askedAt
  )
    return false;
  if ((message.editedAt ?? message.createdAt) <= (since ?? 0)) return false;
  // A session that has worked here knows its own answers.
  const isKnown = since !== undefined && message.signature?.name === name;
  if (outbox.wrote(message) && !isRoot(message)) return message.signature?.kind === 'answer' && !isKnown;
  return Boolean(
    message.text || message.subject || message.quotes.length || message.files || message.unreadable.length,
  );
}

/** The root first, then the newest, for as long as there is room. */
async function discussionIn(
  unseen: Message[],
  quotations: Quotations,
  name: string,
  since = 0,
): Promise<Pick<Context, 'subject' | 'remarks' | 'omitted'>> {
  const kept = new Map<Message, Said>();
  let room = MAX_CONTEXT_LENGTH;
  let omitted = 0;
  for (const message of unseen.toReversed().sort((a, b) => Number(isRoot(b)) - Number(isRoot(a)))) {
    // Whoever replies under an app's post points at it. As a bot, we are an app ourselves.
    const pointedAt = isRoot(message) || message.signature?.name === name;
    if (room <= 0) omitted++;
    else if (await quotations.admits(message, pointedAt)) {
      const words = cut(await quotations.whole(message), Math.min(room, MAX_REMARK_LENGTH));
      room -= words.length + 40;
      kept.set(message, { author: writerOf(message), text: words, edited: message.createdAt <= since });
    }
  }
  const subject = [...kept.keys()].find((message) => message.subject)?.subject ?? null;
  return { subject, remarks: unseen.flatMap((message) => kept.get(message) ?? []), omitted };
}

const isRoot = ({ id, address }: Message): boolean => address.kind === 'channel' && address.threadId === id;

function writerOf({ signature, author, app }: Message): string | null {
  return signature?.name ?? (app ? `${app.name ?? 'Someone'} (an app)` : (author?.name ?? null));
}

function cut(words: string, maxLength: number): string {
  return words.length > maxLength ? `${words.slice(0, maxLength).replace(/\p{Cs}$/u, '')} [cut short]` : words;
}
