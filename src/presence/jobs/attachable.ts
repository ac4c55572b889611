import { parseChannelLink, parseChatLink } from '../../config/channel-link.ts';
import type { Config } from '../../config/config.ts';
import type { Store } from '../../store/store.ts';
import { type Task, Tasks } from '../tasks/tasks.ts';
import { currentSession, taskNumberIn } from './holds.ts';
import type { Input } from './jobs.ts';

/** A session that the owner can open in a terminal. */
export interface Attachable {
  key: string;
  /** What the owner calls it: a task's number, or the id of a thread, channel or chat. */
  name: string;
  /** Such as "the main channel" or "task 3". */
  title: string;
  /** Its latest instruction, masked. */
  summary: string;
  /** The key of the thread that a link to it names. */
  thread?: string;
  task?: Task;
  /** That of its task's open review. */
  code?: string;
}

/** The latest used first. */
export function attachables(store: Store, { channels }: Pick<Config, 'channels'>): Attachable[] {
  const tasks = new Tasks(store, Date.now);
  const latest = store.all<{ key: string; thread: string; instruction: string }>(
    'SELECT session_key AS key, thread, instruction, max(id) AS last FROM jobs GROUP BY 1 ORDER BY last DESC',
  );
  const keys = store.all<{ key: string }>('SELECT key FROM sessions').map(({ key }) => key);
  // A channel's session outlasts its jobs, which are pruned.
  return [...new Set([...latest.map(({ key }) => key), ...keys])].flatMap((key): Attachable | [] => {
    if (!currentSession(store, key)) return [];
    const job = latest.find((one) => one.key === key);
    const summary = job ? (JSON.parse(job.instruction) as Input).summary : '';
    const [conversation = '', threadId] = key.split(';');
    if (threadId) return { key, name: threadId, title: `the thread ${threadId}`, summary, thread: key };
    const number = taskNumberIn(key);
    if (number === undefined) {
      const index = channels.findIndex(({ channelId }) => channelId === conversation);
      const title = index === 0 ? 'the main channel' : index > 0 ? 'another channel' : 'a chat or a former channel';
      return { key, name: key, title, summary };
    }
    const task: Task | undefined = tasks.get(number);
    if (!task?.open || !task.worktree) return [];
    const review = tasks.openReview(task);
    const code = review && store.get<{ code: string }>('SELECT code FROM requests WHERE id = ?', review.request)?.code;
    return { key, name: String(number), title: `task ${number}`, summary, thread: job?.thread, task, code };
  });
}

/** The session that a name stands for. A link to a thread means its task, or else the session that answers there. */
export function pick(all: Attachable[], given: string): Attachable | undefined {
  const name = given.trim().replace(/^task\s*#?/i, '');
  const channelId = parseChannelLink(name)?.channelId;
  const threadId = /[?&;]parentMessageId=(\d+)/.exec(name)?.[1] ?? /\/l\/message\/[^/]+\/(\d+)/.exec(name)?.[1];
  const inThread = all.filter(({ thread }) => thread === `${channelId};${threadId}`);
  return (
    inThread.find(({ task }) => task) ??
    inThread[0] ??
    all.find((one) => one.name === (channelId ?? parseChatLink(name) ?? name)) ??
    all.find(({ code }) => code?.toLowerCase() === name.toLowerCase())
  );
}
