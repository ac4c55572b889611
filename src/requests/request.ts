import { randomInt } from 'node:crypto';
import type { Address } from '../teams/address.ts';
import type { Person } from '../teams/message.ts';
import type { RequestForm } from '../teams/post.ts';
import type { ApprovalScope } from '../teams/teams.ts';

/** Every state but `open` is final. `void`: whoever asked is gone, or the request could not be shown. */
export type RequestState = 'open' | 'approved' | 'rejected' | 'answered' | 'expired' | 'void';

export interface Answer {
  state: 'approved' | 'rejected' | 'answered';
  by: Person;
  /** When it was given, on Teams' clock. */
  at: number;
  scope: ApprovalScope;
  /** The reply to a question, or the reason for a decision. */
  text: string | null;
}

/** Who waits for the answer: a job's turn, a task's change, a proposed schedule, or an MCP client of the gateway. */
export type Requester = { type: 'turn'; job: number } | { type: 'review' | 'schedule' | 'client' };

export interface RequestDetail {
  type: RequestForm['type'];
  /** Null for a request that is never posted, as in a dry run. */
  address: Address | null;
  /** Only these people's answers count. */
  responders: Person[];
  /** These may say no, and nothing else. */
  mayReject?: Person[];
  /** A plain reply is not enough, as in the user's own notes, where not all is meant for us. */
  needsCode?: boolean;
  /** What is asked, in one line. Once a turn's request is decided, its post shrinks to that. */
  summary?: string;
  /** What the gateway keeps with an MCP client's request. */
  client?: unknown;
}

export interface Request extends RequestDetail {
  id: string;
  code: string;
  state: RequestState;
  answer: Answer | null;
  requester: Requester;
  post: number | null;
  /** Its post's id in Teams and time of delivery, once it is delivered. */
  delivered: { messageId: string; at: number } | null;
  /** On Teams' clock. */
  deadline: number;
  createdAt: number;
  closedAt: number | null;
}

export interface Objection {
  code: 'stranger' | 'closed' | 'late';
  words: string;
}

const LETTERS = 'ACDEFHJKMNPRTUVWXY';
const DIGITS = '23479';

/** Such as K7D3: no look-alike characters, and never a word. */
export function newCode(): string {
  return [LETTERS, DIGITS, LETTERS, DIGITS].map((alphabet) => alphabet[randomInt(alphabet.length)]).join('');
}

/** Why this person's answer, given at this time, does not count. Null if it does. */
export function objectionTo(
  request: Request,
  { by, at, state: said }: Pick<Answer, 'by' | 'at' | 'state'>,
): Objection | null {
  const { responders, mayReject = [], code, state, deadline } = request;
  if (![...responders, ...(said === 'rejected' ? mayReject : [])].some(({ id }) => id === by.id)) {
    const who = responders.map(({ name }) => name ?? 'an approver').join(' or ') || 'an approver';
    return { code: 'stranger', words: `Only ${who} can ${mayReject.length ? 'approve' : 'answer'} ${code}.` };
  }
  if (state !== 'open') return { code: 'closed', words: `${code} is already closed. ${outcomeOf(request)}` };
  return at > deadline ? { code: 'late', words: `That came too late for ${code}.` } : null;
}

const WHY_VOID: Record<Requester['type'], string> = {
  turn: 'the work was corrected, or has ended',
  review: 'the change was revised or discarded',
  schedule: 'it was corrected or withdrawn',
  client: 'nothing waits for it any more',
};

/** How a closed request ended, for everyone to read. */
export function outcomeOf({ state, answer, requester }: Request): string {
  const by = answer?.by.name ? ` by ${answer.by.name}` : '';
  const scope = { once: '', turn: ', for the rest of this instruction', always: ', from now on', apply: ', to apply' }[
    answer?.scope ?? 'once'
  ];
  return {
    open: '',
    approved: `✅ Approved${by}${scope}.`,
    rejected: `🛑 Rejected${by}.`,
    answered: `✅ Answered${by}.`,
    expired: '⌛ Nobody answered in time.',
    void: `🚫 Void: ${WHY_VOID[requester.type]}.`,
  }[state];
}
