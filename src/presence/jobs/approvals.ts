import type { Permission } from '../../agent/agent.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import type { Request } from '../../requests/request.ts';
import { codeOf } from '../../runtime/problem.ts';
import { HOUR, MINUTE, SECOND } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { type Decision, grant, recordDecision } from '../../workspace/grants.ts';
import { filesFolder } from '../files/incoming.ts';
import { respondersFor } from '../inbound/chats.ts';
import { type Job, plainInput } from './jobs.ts';
import { requestFor } from './request-post.ts';
import type { TurnParts } from './turn.ts';

/** `why`: for a refusal that ends the job, a sentence for the thread. */
type Outcome = Omit<Decision, 'asked'> & { why?: string };

/** A request parks its job once it has kept another waiting this long. With nobody waiting, polling can slow down later. */
const PARK_AFTER_MS = { othersWaiting: 30 * SECOND, alone: 15 * MINUTE };

const DENIED: Outcome = { allowed: false, by: null, how: 'config' };
const SANDBOXED: Outcome = { allowed: true, by: null, how: 'sandbox' };

const isCommand = ({ kind }: Permission): boolean => kind === 'command' || kind === 'commandText';
const shellSyntaxIn = (command: string): string => command.replace(/[^$`;|&()<>\n]/g, '');
const unanswered = (why: string): Outcome => ({ allowed: false, by: null, how: 'unanswered', why });

/** A tool call as the history records it. */
function shown(permission: Permission, outbox: Outbox): string {
  if (isCommand(permission)) return outbox.mask(permission.detail);
  if (permission.kind === 'other') return outbox.mask(`${permission.title} ${permission.detail}`).slice(0, 2000);
  return outbox.mask(`${permission.kind} ${permission.kind === 'edit' ? permission.path : permission.detail}`);
}

/** Decides one job's tool calls: by the workspace's policy, or by asking an approver in the thread. */
export class Approvals {
  /** One refusal, or one "approve all", holds until a person adds to the job. */
  #standing: Outcome | undefined;
  /** A yes that came when its call was no longer waiting. It covers that very call, once. */
  #granted: { permission: Permission; outcome: Outcome } | undefined;
  #parked = false;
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

  /** The call that was approved while the job was parked. */
  get granted(): Permission | undefined {
    return this.#granted?.permission;
  }

  /** A yes, or "approve all", was said of the instruction as it was then, and a refusal is answered by the correction. */
  steered(): void {
    this.#standing = undefined;
    this.#granted = undefined;
  }

  /** Takes what became of the request that the job waits for. One that is still open is void from here on. */
  settle(): Outcome | undefined {
    const { store, queue, requests, outbox } = this.parts;
    const awaiting = queue.jobs.current(this.job)?.awaiting;
    if (!awaiting) return undefined;
    const { permission } = awaiting;
    const request = requests.get(awaiting.request);
    queue.jobs.update(this.job, { awaiting: null });
    if (request?.state === 'open') return void requests.close(request.id, 'void');

    const outcome = outcomeOf(request, outbox);
    const { answer } = request ?? {};
    if (outcome.allowed) this.#granted = { permission, outcome };
    else this.#record(permission, outcome);
    if (outcome.how === 'turn') this.#standing = outcome;
    if (answer && outcome.how === 'always') {
      grant(store, permission.detail, { command: shown(permission, outbox), by: outcome.by ?? '' }, answer.at);
    }
    if (answer?.state === 'rejected' && answer.text) {
      const text = `I reject this: ${shorten(shown(permission, outbox), 300)}\nMy reason: ${answer.text}`;
      queue.steer(this.job, { by: answer.by, input: plainInput(text) });
    }
    return outcome;
  }

  /** One at a time, so that an answer also covers calls that were made together. */
  permit(permission: Permission, over: AbortSignal): Promise<boolean | 'parked'> {
    const result = this.#previous.then(() => (this.#parked ? 'parked' : this.#decide(permission, over)));
    this.#previous = result.catch(() => undefined);
    return result;
  }

  async #decide(permission: Permission, over: AbortSignal): Promise<boolean | 'parked'> {
    const { config, workspace, store, project } = this.parts;
    const attached = filesFolder(project.state, this.job.address);
    if (over.aborted) return false;
    const wasGranted = (): boolean => JSON.stringify(this.#granted?.permission) === JSON.stringify(permission);
    let outcome = wasGranted() ? undefined : (this.#standing ?? (await workspace.policy(permission, attached)));
    if (!outcome && !wasGranted()) {
      const asked = await this.#ask(permission, over);
      if (asked === 'parked') return asked;
      if (asked === 'answered' && !wasGranted()) return false;
      if (asked !== 'answered') outcome = asked;
    }
    if (over.aborted) return false;
    // The config may have changed since a yes.
    const decided = config.permissions === 'deny' ? DENIED : (outcome ?? (this.#granted?.outcome as Outcome));
    // A late yes was given for the diff that was shown with it.
    if (!outcome || outcome.how === 'task') this.#granted = undefined;
    await store.whenWritable(() => this.#record(permission, decided));
    return decided.allowed;
  }

  ranUnasked(permission: Permission): void {
    void this.parts.store.whenWritable(() => this.#record(permission, SANDBOXED)).catch(() => undefined);
  }

  #record(permission: Permission, outcome: Outcome): void {
    const { why: _, ...decision } = outcome;
    recordDecision(this.parts.store, this.job.id, { asked: shown(permission, this.parts.outbox), ...decision });
    if (!outcome.allowed) this.#standing = outcome;
  }

  /** Gives an outcome only if nobody could be asked. */
  async #ask(permission: Permission, over: AbortSignal): Promise<'answered' | 'parked' | Outcome> {
    const { config, teams, requests, store, queue, outbox, workspace, project } = this.parts;
    if (isCommand(permission) && shellSyntaxIn(shown(permission, outbox)) !== shellSyntaxIn(permission.detail)) {
      return unanswered('Part of a command looks like a secret, and hiding it would hide what the command does.');
    }
    const responders = await respondersFor(config, teams.directory, this.job);
    if (typeof responders === 'string') return unanswered(responders);

    const place = { folder: workspace.folder, state: project.state, changes: await workspace.changes?.() };
    const edits = isCommand(permission) && workspace.unseenDiff && { diff: await workspace.unseenDiff() };
    const request = await store.whenWritable(() => {
      if (over.aborted || !queue.jobs.current(this.job)) return undefined;
      const opened = requests.open({
        ...requestFor(permission, { ...place, ...(edits && { edits }) }, (words) => outbox.mask(words)),
        requester: { type: 'turn', job: this.job.id },
        address: this.job.address,
        responders,
        expiresAt: teams.source.now() + config.maxAgeHours * HOUR,
      });
      queue.jobs.update(this.job, { awaiting: { request: opened.id, permission } });
      return opened;
    });
    while (request && !over.aborted) {
      const now = await store.outlasting(() => requests.get(request.id));
      if (now?.state !== 'open') break;
      this.#parked = this.#hasWaitedEnough(now);
      if (this.#parked) return 'parked';
      await outbox.changed.wait(250, over);
    }
    // The agent has died. Its job is about to be parked, with the request still open.
    if (codeOf(over.reason) === 'ended') return 'parked';
    // A stop parks the job first, and its request then stays open.
    await store.whenWritable(() => queue.jobs.current(this.job)?.state === 'running' && this.settle());
    return 'answered';
  }

  #hasWaitedEnough({ delivered, createdAt }: Request): boolean {
    const now = this.parts.teams.source.now();
    const since = delivered?.at ?? createdAt;
    const heldUpSince = Math.max(since, this.parts.queue.heldUpSince(this.job) ?? Infinity);
    return now - heldUpSince >= PARK_AFTER_MS.othersWaiting || now - since >= PARK_AFTER_MS.alone;
  }
}

function outcomeOf(request: Request | undefined, outbox: Outbox): Outcome {
  if (request?.state === 'expired') return unanswered(`Nobody answered the request ${request.code} in time.`);
  const answer = request?.answer;
  if (!answer)
    return unanswered(`I could not ask for approval. ${outbox.delivery(request?.post ?? 0).error ?? ''}`.trim());
  const by = answer.by.name ?? answer.by.id;
  if (answer.state === 'approved') return { allowed: true, by, how: answer.scope === 'apply' ? 'once' : answer.scope };
  return { allowed: false, by, how: 'once', why: `${by} rejected the request.` };
}
