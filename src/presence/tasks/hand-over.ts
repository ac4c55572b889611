import * as z from 'zod';
import type { AgentTool, ToolDefinition } from '../../agent/agent.ts';
import { Problem } from '../../runtime/problem.ts';
import type { Store } from '../../store/store.ts';
import { MAX_INSTRUCTION_LENGTH } from '../inbound/commands.ts';
import type { Job } from '../jobs/jobs.ts';
import type { Queue } from '../jobs/queue.ts';

const input = z.object({
  instruction: z
    .string()
    .trim()
    .min(1)
    .max(MAX_INSTRUCTION_LENGTH)
    .describe('What to change and why, with all that you already know. The task cannot see your conversation.'),
  base: z.string().trim().optional().describe('The branch to start from, only if the asker named one.'),
});

export const START_TASK: ToolDefinition = {
  name: 'start_task',
  description:
    "Hands a change to the project's files over to a task, which works in its own git worktree and ends in a review in this thread.",
  input,
};

/** The tool with which the channel's session turns its job into a task. */
export function handOver({ store, queue }: { store: Store; queue: Queue }, job: Job): AgentTool {
  function start({ instruction, base }: z.output<typeof input>): void {
    const parent = queue.jobs.current(job);
    if (!parent) throw new Problem('This instruction has been cancelled.');
    if (!queue.takesTasks(parent.address)) throw new Problem('There are no tasks here. Make the change yourself.');
    const { asker, address, askedAt, origin, acknowledgment } = parent;
    const said = [parent.input, ...parent.remarks.map((one) => one.input)];
    const wanted = {
      origin: { type: 'job' as const, of: parent.id, message: origin.message, first: origin },
      asker,
      address,
      askedAt,
      input: {
        ...parent.input,
        text: instruction,
        task: { base: base || undefined, ownWords: said.map(({ text }) => text).join('\n\n') },
        images: said.flatMap(({ images }) => images),
        files: said.flatMap(({ files = [] }) => files),
        quotes: said.flatMap(({ quotes }) => quotes),
      },
    };
    const refusal = queue.refusalOf(wanted);
    if (refusal) throw new Problem(refusal);
    // The task goes on under the same first post, so the thread gets no second one.
    queue.jobs.update(parent, { acknowledgment: null });
    queue.submit({ ...wanted, acknowledgment });
  }
  return {
    ...START_TASK,
    async call(given) {
      await store.whenWritable(() => start(input.parse(given)));
      return 'The task has started, and will post its own review. Do not make the change or wait for it. End your turn now: with your findings if you were asked for any, or else with one short sentence.';
    },
  };
}
