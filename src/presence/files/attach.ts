import * as z from 'zod';
import type { AgentTool, ToolDefinition } from '../../agent/agent.ts';
import { Problem } from '../../runtime/problem.ts';
import { deadlineSignal, SECOND } from '../../runtime/time.ts';
import { digest } from '../../teams/text/signature.ts';
import type { Job } from '../jobs/jobs.ts';
import type { TurnParts } from '../jobs/turn.ts';

const MAX_FILES = 10;
/** How long the model waits to hear whether Teams took the file. */
const OUTCOME_MS = 20 * SECOND;

const input = z.object({ path: z.string().min(1).describe('A file in your working directory.') });

export const ATTACH_FILE: ToolDefinition = {
  name: 'attach_file',
  description:
    'Posts a file in this thread, and shows a PNG, JPEG or GIF as a picture. It takes a copy, so you may delete the file afterwards.',
  input,
};

/** The tool with which a turn posts a file of its workspace. */
export function attachFile(parts: TurnParts, job: Job, signal: AbortSignal): AgentTool {
  const { store, queue, outbox, host, workspace } = parts;
  const posts = new Set<number>();
  return {
    ...ATTACH_FILE,
    async call(given) {
      const { readOutgoing } = await import('./outgoing.ts');
      const { name, content, masked } = await readOutgoing(workspace.folder, input.parse(given).path, host.secrets);
      const id = await store.whenWritable(() => {
        if (!queue.jobs.current(job)) throw new Problem('This instruction has been cancelled.');
        if (posts.size >= MAX_FILES) throw new Problem(`${MAX_FILES} files are the limit for one instruction.`);
        // A turn that carries on after a wait may make the same call again.
        const once = `file ${job.id} ${digest(name + content.toString('base64'))}`;
        const post = outbox.addFile(job.address, name, content, { once });
        posts.add(post);
        return post;
      });
      const { state, error } = await outbox.outcome(id, deadlineSignal(OUTCOME_MS, signal));
      const post = outbox.stored(id);
      if (state === 'dropped' || !post) throw new Problem(`${name} could not be posted. ${error ?? ''}`);
      if (!post.file) {
        const said = post.blocks.map(({ type, text }) => (type === 'code' ? '[its text, as code]' : text));
        return `${name} is not attached. The thread is told: ${said.join(' ')}`;
      }
      const how = post.file.placed?.as === 'consent' ? 'is offered, and arrives once it is accepted' : 'is posted';
      return `${name} ${state === 'sent' ? how : 'is on its way'}.${masked ? ' Secrets in it are masked.' : ''}`;
    },
  };
}
