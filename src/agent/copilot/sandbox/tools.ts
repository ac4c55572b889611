import type { SessionConfig } from '@github/copilot-sdk';
import * as z from 'zod';
import type { Log } from '../../../daemon/log.ts';
import { type AgentTool, TOOL_SERVER } from '../../agent.ts';
import { answerCall } from '../../tool-call.ts';

/** A session's configuration with our tools in it, under the names that they have over ACP. They run in the daemon. */
export function withTools(config: SessionConfig, ours: AgentTool[], log: Log): SessionConfig {
  const tools = ours.map(({ name, description, input }) => ({
    name: `${TOOL_SERVER}-${name}`,
    description,
    parameters: z.toJSONSchema(input, { io: 'input' }),
    skipPermission: true,
    async handler(given: unknown) {
      const { text, isError } = await answerCall({ tools: ours }, name, given, log);
      return { textResultForLlm: text, resultType: isError ? 'failure' : 'success' };
    },
  }));
  // The owner's list may name them by their server, which they do not have here.
  const listed = config.availableTools;
  const availableTools = Array.isArray(listed) ? [...listed, ...tools.map(({ name }) => name)] : listed;
  return { ...config, tools, availableTools };
}
