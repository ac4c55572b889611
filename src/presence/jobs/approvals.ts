import type { Permission } from '../../agent/agent.ts';
import { explain } from '../../runtime/problem.ts';
import { type Decision, grant, recordDecision } from '../../workspace/grants.ts';
import { approversOf } from '../inbound/access.ts';
import { permissionBlocks } from '../wording.ts';
import type { Job } from './jobs.ts';
import type { TurnParts } from './turn.ts';

/** `why`: for a refusal, a sentence for the thread. */
type Outcome = Omit<Decision, 'asked'> & { why?: string };

const isCommand = ({ kind }: Permission): boolean => kind === 'command' || kind === 'commandText';
const shellSyntaxIn = (command: string): string => command.replace(/[^$`;|&()<>\n]/g, '');
const unanswered = (why: string): Outcome => ({ allowed: false, by: null, how: 'unanswered', why });

/** Decides one turn's tool calls: by the workspace's policy, or by asking an approver in the thread. */
export class Approvals {
  /** One refusal, or one "approve all", holds for the rest of the turn. */
  #standing: Outcome | undefined;
  #previous: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly parts: TurnParts,
    private readonly job: Job,
  ) {}

  /** Why a call was not allowed, as a sentence for the thread. */
  get refusal(): string | null {
    if (this.#standing?.allowed !== false) return null;
    return this.#standing.why ?? 'This needs a tool that my owner has not allowed.';
  }

  /** One at a time, so that an answer also covers calls that were made together. */
  permit(permission: Permission, over: AbortSignal): Promise<boolean> {
    const { workspace, store } = this.parts;
    const allowed = this.#previous.then(async () => {
      const outcome: Outcome =
        this.#standing ?? (await workspace.policy(permission)) ?? (await this.#ask(permission, over));
      if (over.aborted) return false;
      const { why: _, ...decision } = outcome;
      await store.whenWritable(() =>
        recordDecision(store, this.job.id, { asked: this.#shown(permission), ...decision }),
      );
      if (!outcome.allowed || outcome.how === 'turn') this.#standing = outcome;
      return outcome.allowed;
    });
    this.#previous = allowed.catch(() => undefined);
    return allowed;
  }

  async #ask(permission: Permission, over: AbortSignal): Promise<Outcome> {
    const { config, teams, requests, store, queue, outbox } = this.parts;
    const shown = this.#shown(permission);
    if (isCommand(permission) && shellSyntaxIn(shown) !== shellSyntaxIn(permission.detail)) {
      return unanswered('Part of a command looks like a secret, and hiding it would hide what the command does.');
    }
    const responders = await approversOf(config, teams.directory).catch((error: Error) => error);
    if (responders instanceof Error) return unanswered(`I could not find out who may approve. ${explain(responders)}`);
    if (!responders.length)
      return unanswered('This needs an approval, and I know of no approver: see teamsConfig.approvers.');

    const opened = await store.whenWritable(
      () =>
        !over.aborted &&
        queue.jobs.current(this.job) &&
        requests.open({
          type: permission.kind === 'command' ? 'command' : 'permission',
          requester: { type: 'turn', job: this.job.id },
          address: this.job.address,
          blocks: permissionBlocks(permission),
          responders,
        }),
    );
    if (!opened) return unanswered('The turn is over.');
    const request = await store.outlasting(() => requests.closed(opened.id, over));
    const answer = request?.answer;
    if (request?.state === 'expired') return unanswered(`Nobody answered the request ${request.code} in time.`);
    if (!answer)
      return unanswered(`I could not ask for approval. ${outbox.delivery(opened.post ?? 0).error ?? ''}`.trim());

    const by = answer.by.name ?? answer.by.id;
    if (answer.state !== 'approved') {
      return {
        allowed: false,
        by,
        how: 'once',
        why: `${by} rejected the request${answer.text ? ` ("${answer.text}")` : ''}.`,
      };
    }
    if (answer.scope === 'always')
      await store.whenWritable(() => grant(store, permission.detail, { command: shown, by }, answer.at));
    return { allowed: true, by, how: answer.scope };
  }

  #shown(permission: Permission): string {
    const { outbox } = this.parts;
    if (isCommand(permission)) return outbox.mask(permission.detail);
    if (permission.kind === 'other') return outbox.mask(`${permission.title} ${permission.detail}`).slice(0, 2000);
    return outbox.mask(`${permission.kind} ${permission.kind === 'edit' ? permission.path : permission.detail}`);
  }
}
