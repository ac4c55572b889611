import { type CallToolResult, fromJsonSchema, McpServer } from '@modelcontextprotocol/server';
import * as z from 'zod';
import { Attempt } from './audit.ts';
import {
  ASK,
  type Contract,
  GET_APPROVAL,
  GET_REPLY,
  HEALTH,
  NOTIFY,
  REQUEST_APPROVAL,
  type ToolInput,
} from './contract.ts';
import type { Gateway, GatewayCall } from './gateway.ts';
import { checkHealth } from './health.ts';
import { getApproval, getReply } from './lookup.ts';
import { ask, notify, requestApproval } from './sending.ts';

type ToolArguments = Record<string, unknown>;
type ToolHandler = (input: ToolArguments, cancelled: AbortSignal) => Promise<ToolArguments>;

/** The six tools. */
export function mcpServer(gateway: Gateway, version: string): McpServer {
  const server = new McpServer({ name: 'teams-presence', version });
  const audited = <Tool extends Contract>(
    tool: Tool,
    event: string,
    work: (call: GatewayCall, input: ToolInput<Tool>) => Promise<{ status: string; reason: string | null }>,
    onFailure: ToolArguments,
  ): void =>
    register(server, tool, async (input, cancelled) => {
      await gateway.secrets.refresh();
      const attempt = new Attempt(gateway.audit, gateway.log, event, input);
      try {
        const result = await work({ ...gateway, attempt, cancelled }, attempt.parse<Tool['input']>(tool.input));
        // A look-up's reason may be the person's own words.
        attempt.end(result.status, tool.readOnly && result.status === 'success' ? null : result.reason);
        return { ...result, audit_id: attempt.id };
      } catch (error) {
        return { ...attempt.fail(error), ...onFailure, audit_id: attempt.id };
      }
    });

  const unsent = { delivered: false, dry_run: gateway.settings.dryRun };
  register(server, HEALTH, () => checkHealth(gateway));
  audited(NOTIFY, 'notification', notify, unsent);
  audited(ASK, 'ask_creation', ask, unsent);
  audited(GET_REPLY, 'reply_lookup', getReply, { reply: null });
  audited(REQUEST_APPROVAL, 'approval_request', requestApproval, unsent);
  audited(GET_APPROVAL, 'approval_lookup', getApproval, {});
  return server;
}

function register(server: McpServer, tool: Contract, handle: ToolHandler): void {
  const { name, title, description, readOnly, input, output } = tool;
  // The SDK would refuse bad input before the audit log saw it, so it only shows the schema, and we check.
  const inputSchema = fromJsonSchema<ToolArguments>(z.toJSONSchema(input, { io: 'input' }) as object, {
    getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
  });
  const annotations = { readOnlyHint: readOnly, idempotentHint: readOnly, destructiveHint: false, openWorldHint: true };
  server.registerTool(
    name,
    { title, description, inputSchema, outputSchema: output, annotations },
    async (given, { mcpReq }): Promise<CallToolResult> => {
      const result = await handle(given ?? {}, mcpReq.signal);
      return { content: [{ type: 'text', text: JSON.stringify(result) }], structuredContent: result };
    },
  );
}
