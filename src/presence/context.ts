import type { Prompt } from '../agent/turn.ts';
import { count } from '../runtime/words.ts';
import { TeamsError } from '../teams/errors.ts';
import type { Message } from '../teams/message.ts';
import { text } from '../teams/post.ts';
import type { Image } from '../teams/teams.ts';
import { standingOf } from './access.ts';
import type { Job } from './jobs.ts';
import type { Presence } from './presence.ts';
import { type Context, promptText, type Remark } from './prompt.ts';

const MAX_CONTEXT_LENGTH = 16_000;
const MAX_REMARK_LENGTH = 6000;
const MAX_IMAGES = 5;

/** The prompt for a job: its instruction, with what this session has not yet seen of the thread. */
export async function promptFor(
  presence: Presence,
  job: Job,
  session: { id: string; takesImages: boolean },
): Promise<Prompt> {
  const { instruction } = job;
  const before = presence.jobs.inThread(instruction.address).find(({ sessionId }) => sessionId === session.id);
  const context: Context = {
    continues: before?.instruction.summary,
    subject: instruction.subject,
    remarks: [],
    omitted: 0,
    withheld: 0,
    unreadable: [...instruction.unreadable],
  };
  const sources = [...instruction.images];

  const unseen = await orNote(context, 'the earlier messages in this thread', unseenIn(presence, job, before?.askedAt));
  const rootId = instruction.address.kind === 'channel' ? instruction.address.threadId : undefined;
  // The root first, then the newest, for as long as there is room.
  const wanted = (unseen ?? []).toReversed().sort((a, b) => Number(b.id === rootId) - Number(a.id === rootId));
  const kept: (Remark & { at: number })[] = [];
  let room = MAX_CONTEXT_LENGTH;
  for (const message of wanted) {
    if (room <= 0) context.omitted++;
    else if (!(await mayBeQuoted(presence, message))) context.withheld++;
    else {
      const remark = remarkOf(message, Math.min(room, MAX_REMARK_LENGTH));
      room -= remark.text.length + 40;
      kept.push({ ...remark, at: message.createdAt });
      context.subject ??= message.subject;
      context.unreadable.push(...message.unreadable);
      sources.push(...message.images);
    }
  }
  context.remarks = kept.sort((a, b) => a.at - b.at);

  const images = await fetchImages(presence, sources, session.takesImages, context);
  const gaps = [
    ...(context.unreadable.length ? [`I could not read: ${context.unreadable.join('; ')}.`] : []),
    ...(context.withheld
      ? [`I left out ${count(context.withheld, 'message')} from bots or people who may not instruct me.`]
      : []),
  ];
  if (gaps.length) presence.outbox.add(instruction.address, { kind: 'notice', blocks: [text(`⚠️ ${gaps.join(' ')}`)] });
  return { text: promptText(presence.config.name, instruction, context), images };
}

/** `since`: when the session last worked in this thread, if ever. */
async function unseenIn({ teams, outbox }: Presence, job: Job, since: number | undefined): Promise<Message[]> {
  const { address, id } = job.instruction;
  if (address.kind === 'chat' || address.threadId === id) return [];
  return (await teams.thread(address)).filter((message) => {
    if (message.id === id || message.id === job.messageId) return false;
    if (message.createdAt <= (since ?? 0) || message.createdAt > job.askedAt) return false;
    // A session that has worked here knows its own answers.
    if (outbox.wrote(message)) return message.signature?.kind === 'answer' && since === undefined;
    return Boolean(message.text || message.subject || message.quotes.length || message.unreadable.length);
  });
}

async function mayBeQuoted(presence: Presence, { author, address }: Message): Promise<boolean> {
  return author !== null && (await standingOf(presence, author, address)).instructs;
}

function remarkOf({ signature, author, text, quotes }: Message, maxLength: number): Remark {
  const whole = [...quotes.map((quote) => `(quoting ${quote.author ?? 'someone'}: ${quote.text})`), text].join('\n');
  const cut = whole.length > maxLength ? `${whole.slice(0, maxLength).replace(/\p{Cs}$/u, '')} [cut short]` : whole;
  return { author: signature?.name ?? author?.name ?? '', text: cut };
}

async function fetchImages(
  { teams }: Presence,
  sources: string[],
  takesImages: boolean,
  context: Context,
): Promise<Image[]> {
  const taken = sources.slice(0, takesImages ? MAX_IMAGES : 0);
  const why = takesImages ? `I take ${MAX_IMAGES} at most` : 'this agent takes none';
  if (sources.length > taken.length)
    context.unreadable.push(`${count(sources.length - taken.length, 'image')} (${why})`);
  const images = await Promise.all(taken.map((src) => orNote(context, 'an image', teams.image(src))));
  return images.flatMap((image) => image ?? []);
}

async function orNote<T>(context: Context, what: string, reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (!(error instanceof TeamsError)) throw error;
    context.unreadable.push(`${what} (${error.message.replace(/\.$/, '')})`);
    return undefined;
  }
}
