import type { RequestPermissionRequest, RequestPermissionResponse, ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { Permission } from '../agent.ts';

export function permissionFor(call: ToolCallUpdate): Permission {
  const input = (call.rawInput ?? {}) as Record<string, unknown>;
  const { command, diff, fileName, path } = input;
  if (call.kind === 'execute' && typeof command === 'string') return { kind: 'command', detail: command };
  if (call.kind === 'execute' && Array.isArray(command))
    return { kind: 'command', detail: command.map(quoted).join(' ') };
  if (call.kind === 'read' && typeof path === 'string') return { kind: 'read', detail: path };
  if (call.kind === 'edit' && typeof diff === 'string') return { kind: 'edit', path: String(fileName), detail: diff };

  const changes = call.content?.filter((content) => content.type === 'diff') ?? [];
  if (changes.length) {
    const marked = (mark: string, text?: string | null): string => (text ? `${text.replace(/^/gm, mark)}\n` : '');
    const detail = changes.map((one) => `--- ${one.path}\n${marked('-', one.oldText)}${marked('+', one.newText)}`);
    return { kind: 'edit', path: changes.map((one) => one.path).join(', '), detail: detail.join('') };
  }
  const title = call.title ?? 'a tool';
  if (Object.keys(input).length) return { kind: 'other', title, detail: JSON.stringify(input, null, 2) };

  const texts = (call.content ?? []).flatMap((one) =>
    one.type === 'content' && one.content.type === 'text' ? one.content.text : [],
  );
  if (call.kind !== 'execute') return { kind: 'other', title, detail: texts.join('\n') || '{}' };
  // The command may be in either. A title of one word beside a text is the tool's name.
  const parts = texts.length && !/\s/.test(title) ? texts : [title, ...texts];
  return { kind: 'commandText', detail: [...new Set(parts)].join('\n') };
}

function quoted(argument: unknown): string {
  const word = String(argument);
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export const UNANSWERED: RequestPermissionResponse = { outcome: { outcome: 'cancelled' } };

/** Only ever for this one call: what is allowed for longer is ours to remember, and to show. */
export function responseTo(request: RequestPermissionRequest, allowed: boolean): RequestPermissionResponse {
  const option = request.options.find(({ kind }) => kind === (allowed ? 'allow_once' : 'reject_once'));
  return option ? { outcome: { outcome: 'selected', optionId: option.optionId } } : UNANSWERED;
}
