import type { Permission } from '../agent/permission.ts';
import { explain } from '../runtime/problem.ts';
import { approversOf } from './access.ts';
import { type Decision, grant, grantFor, recordDecision } from './grants.ts';
import type { Job } from './jobs.ts';
import type { Presence } from './presence.ts';
import { permissionBlocks } from './wording.ts';

type Verdict = Omit<Decision, 'asked'> & { why?: string };

const isCommand = ({ kind }: Permission): boolean => kind === 'command' || kind === 'commandText';
const shellSyntaxIn = (command: string): string => command.replace(/[^$`;|&()<>\n]/g, '');

/** Decides one turn's tool calls: by the config, by what was allowed before, or by asking an approver in the thread. */
export class TurnPermissions {
  /** One refusal holds for the rest of the turn. */
  #refused: Verdict | undefined;
  #forTheTurn: Verdict | undefined;
  #previous: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly presence: Presence,
    private readonly job: Job,
  ) {}

  /** Why a call was not allowed, as a sentence for the thread. */
  get refusal(): string | null {
    return this.#refused?.why ?? null;
  }

  /** One at a time, so that "approve all" also covers calls that were made together. */
  permit(permission: Permission, over: AbortSignal): Promise<boolean> {
    const allowed = this.#previous.then(async () => {
      const { why, ...verdict } = await this.#decide(permission, over);
      if (over.aborted) return false;
      recordDecision(this.presence.store, this.job.id, { asked: this.#shown(permission), ...verdict });
      if (why) this.#refused ??= { why, ...verdict };
      return verdict.allowed;
    });
    this.#previous = allowed.catch(() => undefined);
    return allowed;
  }

  async #decide(permission: Permission, over: AbortSignal): Promise<Verdict> {
    const { config, store } = this.presence;
    if (this.#refused) return this.#refused;
    if (config.permissions === 'allow') return { allowed: true, by: null, how: 'config' };
    if (config.permissions === 'deny') {
      return { allowed: false, by: null, how: 'config', why: 'This needs a tool that my owner has not allowed.' };
    }
    const granted = permission.kind === 'command' && grantFor(store, permission.detail);
    if (granted) return { allowed: true, by: granted.by, how: 'always' };
    return this.#forTheTurn ?? this.#ask(permission, over);
  }

  async #ask(permission: Permission, over: AbortSignal): Promise<Verdict> {
    const { requests, store, jobs, outbox } = this.presence;
    const unanswered = (why: string): Verdict => ({ allowed: false, by: null, how: 'unanswered', why });
    if (isCommand(permission) && shellSyntaxIn(this.#shown(permission)) !== shellSyntaxIn(permission.detail)) {
      return unanswered('Part of a command looks like a secret, and hiding it would hide what the command does.');
    }
    const responders = await approversOf(this.presence).catch((error: Error) => error);
    if (responders instanceof Error) return unanswered(`I could not find out who may approve. ${explain(responders)}`);
    if (!responders.length)
      return unanswered('This needs an approval, and I know of no approver: see teamsConfig.approvers.');
    if (over.aborted || !jobs.isLive(this.job)) return unanswered('The turn is over.');

    const { id, post } = requests.open({
      type: permission.kind === 'command' ? 'command' : 'permission',
      address: this.job.instruction.address,
      blocks: permissionBlocks(permission),
      responders,
      job: this.job.id,
    });
    const request = await requests.closed(id, over);
    const answer = request?.answer;
    if (request?.state === 'expired') return unanswered(`Nobody answered the request ${request.code} in time.`);
    if (!answer)
      return unanswered(`I could not ask for approval. ${(post && outbox.delivery(post).error) ?? ''}`.trim());

    const by = answer.by.name ?? answer.by.id;
    if (answer.state !== 'approved') {
      return {
        allowed: false,
        by,
        how: 'once',
        why: `${by} rejected the request${answer.text ? ` ("${answer.text}")` : ''}.`,
      };
    }
    const verdict: Verdict = { allowed: true, by, how: answer.reach };
    if (answer.reach === 'turn') this.#forTheTurn = verdict;
    if (answer.reach === 'always') grant(store, permission.detail, { command: this.#shown(permission), by }, answer.at);
    return verdict;
  }

  #shown(permission: Permission): string {
    const { outbox } = this.presence;
    if (isCommand(permission)) return outbox.mask(permission.detail);
    if (permission.kind === 'other') return outbox.mask(`${permission.title} ${permission.detail}`).slice(0, 2000);
    return outbox.mask(`${permission.kind} ${permission.kind === 'edit' ? permission.path : permission.detail}`);
  }
}
