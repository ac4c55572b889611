import { SECOND } from '../../runtime/time.ts';
import { linkTo } from '../../teams/address.ts';
import { asTeamsError, failedAs, TeamsError } from '../../teams/errors.ts';
import { messagesPath, PAGE_SIZE, reading } from '../../teams/graph/messages.ts';
import { entryOf, type Root, showsActivityOrder } from '../../teams/graph/thread-list.ts';
import { GRAPH_ORIGIN, loopbackOverride, WRITES } from '../../teams/http.ts';
import { SHOWS_WITHIN_MS } from '../../teams/teams.ts';
import {
  failed,
  Inconclusive,
  messageIn,
  ok,
  type Probe,
  type Sent,
  type Trial,
  unthrottled,
  warning,
} from './trial.ts';

const LIMIT = `${SHOWS_WITHIN_MS / SECOND} s`;

/** Whether Teams forbids the call. Any other failure tells nothing, and is thrown. */
async function isForbidden(call: Promise<unknown>): Promise<boolean> {
  const result = await call.catch(asTeamsError);
  if (result instanceof TeamsError && !failedAs(result, 'forbidden')) throw result;
  return result instanceof TeamsError;
}

/** The list of threads as a poll asks for it, down to the given ones. */
function listThreads({ subject: { graph, channel } }: Trial, wanted: Sent[]): Promise<Root[]> {
  const address = { kind: 'channel', ...channel } as const;
  const path = `${messagesPath(address)}?$top=${PAGE_SIZE}&$expand=replies`;
  const seen: Root[] = [];
  const enough = (page: Root[]): boolean =>
    seen.push(...page) > PAGE_SIZE || wanted.every(({ id }) => seen.some((root) => root.id === id));
  return unthrottled(() => graph.list(path, reading(address), enough));
}

/** Does to a post what only people do, so the daemon's sender has no call for it. Resolves to whether it was allowed. */
async function actOn({ subject }: Trial, sent: Sent, action: string, content = {}): Promise<boolean> {
  const replies = messagesPath(sent.address);
  const root = replies.replace(/\/replies$/, '');
  const id = encodeURIComponent(sent.id);
  const path = root.endsWith(`/${id}`) ? root : `${replies}/${id}`;
  const url = `${loopbackOverride('TEAMS_PRESENCE_GRAPH_URL') ?? GRAPH_ORIGIN}/v1.0${path}/${action}`;
  const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(content) };
  const send = (): Promise<unknown> =>
    subject.graph.http.send(url, init, { doing: 'change a test post', allowances: [WRITES] });
  return !(await isForbidden(unthrottled(send)));
}

export const read: Probe = async (trial) => {
  if (!(await isForbidden(listThreads(trial, [])))) return ok('allowed', 'The daemon may read the channel.');
  return trial.subject.asBot
    ? warning('refused', 'The bot may not read the channel, so what is written while it is down is lost.')
    : failed('refused', 'This sign-in may not read the channel, so no mention is heard. Use the login command.');
};

export const post: Probe = async (trial) =>
  (await isForbidden(trial.thread()))
    ? failed('refused', 'Teams forbids a new thread here. Check the scopes, and who may post in this channel.')
    : ok('allowed', 'The daemon may post in the channel.');

export const delay: Probe = async (trial) => {
  const reply = await trial.plainReply();
  let looks = 0;
  const shown = await trial.hear(reply, (events) => {
    looks++;
    return messageIn(events, reply);
  });
  if (!shown) {
    return failed(
      'too-late',
      `A new reply does not show within ${LIMIT}. After a network fault a post may appear twice.`,
    );
  }
  return looks === 1
    ? ok('none', 'A new reply shows at the next read.')
    : ok('short', 'A new reply takes some seconds to show, which the daemon allows for.');
};

export const order: Probe = async (trial) => {
  const threads = [await trial.thread(), await trial.newerThread()];
  await trial.readBack(await trial.plainReply());
  const listed = (await listThreads(trial, threads)).map(entryOf);
  const [older, newer] = threads.map(({ id }) => listed.find((entry) => entry.id === id));
  if (!older || !newer) throw new Inconclusive('not-shown', 'The list of threads lacks one of the two.');
  if (older.activeAt <= newer.activeAt) {
    throw new Inconclusive('disturbed', 'The list does not show our reply as the latest news in the two threads.');
  }
  return showsActivityOrder(listed.filter((entry) => entry === older || entry === newer))
    ? ok('activity', 'A reply moves its thread to the top, so a mention in an old thread is heard at the next poll.')
    : warning(
        'creation',
        trial.subject.asBot
          ? 'A reply leaves its thread in place, so after downtime the bot may miss a mention in a very old thread.'
          : 'A reply leaves its thread in place, so a mention below the newest 50 threads can take minutes to be heard.',
      );
};

export const signature: Probe = async (trial) => {
  const reply = await trial.plainReply();
  await trial.readBack(reply);
  const found = await unthrottled(() => trial.subject.teams.sender.find(reply.address, reply.part, SHOWS_WITHIN_MS));
  if (found === 'unknowable') throw new TeamsError('forbidden', 'The thread cannot be searched.');
  return found === 'absent'
    ? failed('lost', 'The daemon cannot recognise its own posts. It could repeat one, or obey one. Do not run it here.')
    : ok('kept', 'The signature survives, so the daemon knows its own posts, and neither repeats nor obeys them.');
};

export const ids: Probe = async (trial) => {
  const { id, createdAt } = await trial.readBack(await trial.plainReply());
  return Math.abs(Number(id) - createdAt) < SECOND
    ? ok('times', 'A message id tells its age, so a message that is slow to show is not taken for deleted.')
    : warning('opaque', 'A message id does not tell its age, so a message that is slow to show may count as deleted.');
};

export const member: Probe = async (trial) => {
  const { author, address } = await trial.readBack(await trial.plainReply());
  return author && (await unthrottled(() => trial.subject.teams.directory.isMember(author, address)))
    ? ok('recognised', 'What you write is recognised as coming from a member of the organisation.')
    : warning('outsider', 'You count as a guest or an outsider. If colleagues do too, list them in teamsConfig.allow.');
};

export const edits: Probe = async (trial) => {
  const [reply, words] = [await trial.plainReply(), 'A plain reply, now edited.'];
  const loss = 'so acknowledgments show no progress, and answered requests still look open.';
  if (await isForbidden(trial.edit(reply, words))) {
    return warning('refused', `This sign-in may not edit, ${loss} It needs ChannelMessage.ReadWrite.`);
  }
  await trial.readBack(reply);
  return (await trial.hear(reply, (events) => messageIn(events, reply)?.text.includes(words) || undefined))
    ? ok('shown', 'Edits work, so acknowledgments show progress, and requests show their outcome.')
    : warning('not-shown', `Teams takes an edit but does not show it, ${loss}`);
};

export const reactions: Probe = async (trial) => {
  const reply = await trial.plainReply();
  await trial.readBack(reply);
  const request = `Open ${linkTo(reply.address)}\nand react with 👍 to "A plain reply". Have you done so?`;
  if (!(await actOn(trial, reply, 'setReaction', { reactionType: '👍' })) && !(await trial.subject.ask?.(request))) {
    const how = trial.subject.ask ? 'You did not either.' : 'Leave out --yes, and you are asked to react yourself.';
    throw new Inconclusive('not-tried', `This sign-in cannot react. ${how}`);
  }
  return (await trial.hear(reply, (events) => events.find((one) => one.type === 'verdict' && one.approve)))
    ? ok('heard', 'A 👍 is read, so it can approve a request.')
    : warning('unheard', 'A 👍 cannot be read. Approve a request by replying with "approve" and its code.');
};

export const deletion: Probe = async (trial) => {
  const thread = await trial.newerThread();
  await trial.readBack(thread);
  if (!(await actOn(trial, thread, 'softDelete'))) {
    throw new Inconclusive('not-tried', 'This sign-in may not delete a post, which the daemon never needs to.');
  }
  const gone = await trial.hear(thread, (events) =>
    events.find((one) => one.type === 'deletion' && one.messageId === thread.id),
  );
  return gone
    ? ok('heard', 'A deletion is noticed, so deleting an instruction takes it back.')
    : warning('unheard', 'A deletion is not noticed. To take an instruction back, reply "cancel".');
};
