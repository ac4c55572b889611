import type { RequestPermissionRequest, RequestPermissionResponse, ToolCallUpdate } from '@agentclientprotocol/sdk';

/** Something that the agent asks to do. `detail` is the thing itself, never the model's description of it. */
export type Permission =
  | { kind: 'command'; detail: string }
  | { kind: 'edit'; path: string; detail: string }
  | { kind: 'read'; detail: string }
  | { kind: 'other'; title: string; detail: string };

export function permissionFor(call: ToolCallUpdate): Permission {
  const input = (call.rawInput ?? {}) as Record<string, unknown>;
  const { command, diff, fileName, path } = input;
  if (call.kind === 'execute' && typeof command === 'string') return { kind: 'command', detail: command };
  if (call.kind === 'read' && typeof path === 'string') return { kind: 'read', detail: path };
  if (call.kind === 'edit' && typeof diff === 'string') return { kind: 'edit', path: String(fileName), detail: diff };

  const changes = call.content?.filter((content) => content.type === 'diff') ?? [];
  if (changes.length) {
    const marked = (mark: string, text?: string | null): string => (text ? `${text.replace(/^/gm, mark)}\n` : '');
    const detail = changes.map((one) => `--- ${one.path}\n${marked('-', one.oldText)}${marked('+', one.newText)}`);
    return { kind: 'edit', path: changes.map((one) => one.path).join(', '), detail: detail.join('') };
  }
  return { kind: 'other', title: call.title ?? 'a tool', detail: JSON.stringify(input, null, 2) };
}

export const UNANSWERED: RequestPermissionResponse = { outcome: { outcome: 'cancelled' } };

/** Only ever for this one call: what is allowed for longer is ours to remember, and to show. */
export function responseTo(request: RequestPermissionRequest, allowed: boolean): RequestPermissionResponse {
  const option = request.options.find(({ kind }) => kind === (allowed ? 'allow_once' : 'reject_once'));
  return option ? { outcome: { outcome: 'selected', optionId: option.optionId } } : UNANSWERED;
}
