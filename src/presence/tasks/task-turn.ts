import { existsSync } from 'node:fs';
import { sep } from 'node:path';
import type { Permission, TurnResult } from '../../agent/agent.ts';
import { explain, Problem } from '../../runtime/problem.ts';
import { deadlineSignal, MINUTE } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { StoreProblem } from '../../store/store.ts';
import { type Block, text } from '../../teams/post.ts';
import { snapshot } from '../../workspace/change.ts';
import { diffWithWhole, POSTED_DIFF } from '../../workspace/diff.ts';
import { HostRepository } from '../../workspace/host-repository.ts';
import { branchFor } from '../../workspace/publish.ts';
import { openTaskWorkspace, type TaskSettings, type TaskWorkspace } from '../../workspace/task-workspace.ts';
import { createWorktree, type Worktree } from '../../workspace/worktree.ts';
import { ATTACH_FILE } from '../files/attach.ts';
import { openFilesFolder } from '../files/incoming.ts';
import { approversOf } from '../inbound/access.ts';
import { answerBlocks, asksBack } from '../jobs/answer.ts';
import type { Job } from '../jobs/jobs.ts';
import { type Conclusion, runTurn, type TurnParts } from '../jobs/turn.ts';
import { SCHEDULE } from '../schedules/tool.ts';
import { failure, retryHint } from '../wording.ts';
import {
  type CheckResult,
  howItFailed,
  openReview,
  outputBlocks,
  reviewBlocks,
  titleIn,
  voidReview,
  whatStays,
} from './review.ts';
import type { Task } from './tasks.ts';

const MAX_WORKTREES = 15;
const MAX_DESCRIPTION = 10_000;
/** For `tasks.setup`, and for `tasks.check`. */
const COMMAND_MS = 15 * MINUTE;

/** A started job of a task. Its agent lives only as long as the turn, so a review or a parked job holds no process. */
export class TaskTurn {
  #workspace: TaskWorkspace | undefined;

  constructor(
    private readonly parts: TurnParts,
    private readonly settings: TaskSettings,
    private readonly job: Job,
    private readonly signal: AbortSignal,
  ) {}

  get #task(): Task {
    return this.parts.queue.tasks.get(this.job.task as number);
  }

  async run(): Promise<TurnResult> {
    const { parts, job, signal } = this;
    try {
      const worktree = await this.#worktree();
      const workspace = await openTaskWorkspace(parts.host, parts.project, worktree, this.settings, {
        tools: [ATTACH_FILE, SCHEDULE],
        attached: openFilesFolder(parts.project.state, job.address),
      });
      this.#workspace = workspace;
      if (signal.aborted || !(await this.#prepare(workspace))) return { end: 'cancelled' };
      const policy = this.#policy.bind(this, workspace);
      return await runTurn({ ...parts, workspace: { ...workspace, policy } }, job, signal, {
        place: { is: 'task', sandboxed: 'run' in workspace, hosts: this.settings.hosts },
        conclude: (said) => this.#conclude(workspace, worktree, said),
      });
    } catch (error) {
      if (error instanceof StoreProblem) throw error;
      await this.#fail(shorten(parts.outbox.mask(explain(error)), 600));
      return { end: 'cancelled' };
    } finally {
      await this.#workspace?.agent.stop();
    }
  }

  async #worktree(): Promise<Worktree> {
    const { store, queue, project } = this.parts;
    const task = this.#task;
    try {
      if (!task.worktree) await store.whenWritable(() => this.#makeRoom());
      else if (!existsSync(task.worktree.folder)) await store.whenWritable(() => this.#noteLoss());
      const worktree = await createWorktree(project, task.name, task.worktree ?? task.base);
      await store.whenWritable(() => queue.tasks.update(task, { worktree }));
      return worktree;
    } catch (error) {
      // A retry, or an instruction that names another branch, then starts a new task.
      if (!task.worktree) await store.whenWritable(() => queue.tasks.update(task, { open: false }));
      throw error;
    }
  }

  #noteLoss(): void {
    const { address } = this.parts.queue.tasks.update(this.#task, { prepared: false });
    const words = '⚠️ This task’s folder was deleted, so I start again without my earlier edits.';
    this.parts.outbox.add(address, { kind: 'notice', blocks: [text(words)] });
  }

  /** Closes the longest untouched task that has nothing left to lose, or else one that was stopped and left so. */
  #makeRoom(): void {
    const { queue, outbox } = this.parts;
    const live = queue.jobs.live();
    const isRunning = ({ id }: Task): boolean => live.some(({ task, state }) => task === id && state === 'running');
    const holders = queue.tasks.kept().filter((task) => task.open && (task.worktree || isRunning(task)));
    if (holders.length <= MAX_WORKTREES) return;
    const idle = holders.filter(
      (task) => !live.some((job) => job.task === task.id) && !queue.tasks.stepsOf(task).length,
    );
    const spare =
      idle.find(({ delivered }) => delivered) ?? idle.find((task) => queue.jobsOf(task)[0]?.state !== 'done');
    if (!spare) {
      throw new Problem(
        `${MAX_WORKTREES} tasks are unfinished, which is my limit.`,
        'Approve or reject one of their reviews. "status" lists those of this channel.',
      );
    }
    queue.tasks.update(spare, { open: false });
    if (spare.delivered) return;
    const words = '🗑️ I needed room for another task, so I closed this stopped one and discarded its unfinished edits.';
    outbox.add(spare.address, { kind: 'notice', blocks: [text(words)] });
  }

  /** Returns whether the agent can start. */
  async #prepare(workspace: TaskWorkspace): Promise<boolean> {
    const { store, queue, log } = this.parts;
    const task = await store.whenWritable(() => queue.tasks.update(this.#task, { delivered: false }));
    if ('unavailable' in workspace) log(`Task ${task.id} has no sandbox. ${workspace.unavailable} ${workspace.hint}`);
    else if (this.settings.setup && !task.prepared) {
      const result = await this.#command(workspace, this.settings.setup);
      if (result.exitCode !== 0) {
        await this.#fail(
          `The task’s setup ${howItFailed(result)}: ${result.command}`,
          outputBlocks(result, this.#mask),
        );
        return false;
      }
      await store.whenWritable(() => queue.tasks.update(task, { prepared: true }));
    }
    return true;
  }

  /** The thread hears that there is no sandbox when that first costs it an approval. */
  async #policy(
    workspace: TaskWorkspace,
    permission: Permission,
    attached?: string,
  ): ReturnType<TaskWorkspace['policy']> {
    const { store, queue, outbox } = this.parts;
    const allowance = await workspace.policy(permission, attached);
    if (allowance || 'run' in workspace || this.#task.toldUnsandboxed) return allowance;
    const words =
      '⚠️ This task has no sandbox, so I ask before each command. "teams-presence doctor" tells my owner why.';
    await store.whenWritable(() => {
      const { address } = queue.tasks.update(this.#task, { toldUnsandboxed: true });
      outbox.add(address, { kind: 'notice', blocks: [text(words)] });
    });
    return null;
  }

  async #command(
    { run, folder }: Extract<TaskWorkspace, { run: unknown }>,
    command: string,
  ): Promise<Exclude<CheckResult, string>> {
    const { acknowledgments, jobs } = this.parts.queue;
    acknowledgments.setProgress(this.job, [`Now: ${shorten(this.#mask(command), 120)}`]);
    jobs.changed.ring();
    const { exitCode, output } = await run(command, deadlineSignal(COMMAND_MS, this.signal));
    // The worktree's long path means nothing to a reader.
    return { command, exitCode, output: output.replaceAll(folder + sep, '') };
  }

  async #check(workspace: TaskWorkspace): Promise<CheckResult> {
    const { check } = this.settings;
    if (!check) return 'none';
    return 'run' in workspace ? this.#command(workspace, check) : 'no-sandbox';
  }

  /** A turn that leaves a change which nobody has been shown ends in a review. Any other ends in its answer. */
  async #conclude(workspace: TaskWorkspace, worktree: Worktree, said: string): Promise<Conclusion> {
    const { config, project, host, queue, requests, teams } = this.parts;
    // The agent needs an answer to go on, so its change is not finished.
    if (said.includes('❓') && asksBack(said)) return {};
    const change = await snapshot(project, worktree, host.secrets);
    const task = this.#task;
    const blockers = change?.blockers.join(' ');
    if (!change || blockers || change.tree === task.published?.tree) {
      const record = (): void => {
        voidReview(this.parts, task);
        queue.tasks.update(task, { delivered: !blockers });
      };
      if (blockers)
        return { record, question: `I cannot put this change up for review. ${blockers} Tell me what to do.` };
      const stays = !change && whatStays(task);
      return { record, question: stays ? `This task now changes nothing, so there is no review. ${stays}` : undefined };
    }
    // It is still open, or its yes is being carried out.
    const earlier = queue.tasks.stepsOf(task).findLast((step) => step.type === 'review');
    const stands = earlier && ['open', 'approved'].includes(requests.get(earlier.request)?.state ?? '');
    if (stands && change.tree === earlier.review.change.tree) return {};

    const responders = await approversOf(config, teams.directory);
    if (!responders.length)
      throw new Problem('This needs a review, and I know of no approver: see teamsConfig.approvers.');
    const check = await this.#check(workspace);
    // A later instruction, such as "yes, both", would make a poor title.
    const { summary } = (queue.jobsOf(task).at(-1) ?? this.job).input;
    const { title = earlier?.review.title ?? summary, rest } = titleIn(this.#mask(said));
    const branch = this.#task.published?.branch ?? earlier?.review.branch ?? branchFor(config.name, title, task.name);
    const review = { job: this.job.id, change, branch, title, description: rest.slice(0, MAX_DESCRIPTION) };
    const shown = {
      said: answerBlocks(rest, project.state, this.#mask),
      check,
      diff: await diffWithWhole(project, worktree, change, host.secrets, POSTED_DIFF),
      remote: await (await HostRepository.open(project)).remote(),
      mask: this.#mask,
    };
    const record = (): void =>
      openReview(this.parts, task, review, responders, reviewBlocks(this.#task, review, shown));
    return { record, replacesAnswer: true };
  }

  async #fail(why: string, more: Block[] = []): Promise<void> {
    const { store, queue, config } = this.parts;
    if (this.signal.aborted) return;
    const post = failure(why, this.job.asker, ...more, retryHint(config.name));
    await store.whenWritable(() => queue.end(this.job, 'failed', post));
  }

  readonly #mask = (words: string): string => this.parts.outbox.mask(words);
}
