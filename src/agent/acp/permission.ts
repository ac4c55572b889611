import type { RequestPermissionRequest, RequestPermissionResponse, ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { Permission } from '../agent.ts';

/** ACP leaves a tool's input to the agent, and each has its own names. */
const FOLDER_KEY = /cwd|dir/i;
const PATH_KEY = /cwd|dir|path|file/i;

export function permissionFor(call: ToolCallUpdate): Permission {
  const input = (call.rawInput ?? {}) as Record<string, unknown>;
  const { command, diff, fileName, path } = input;
  const [cwd] = textsUnder(FOLDER_KEY, input);
  if (call.kind === 'execute' && typeof command === 'string') return { kind: 'command', detail: command, cwd };
  if (call.kind === 'execute' && Array.isArray(command))
    return { kind: 'command', detail: command.map(quoted).join(' '), cwd };
  if (call.kind === 'read' && typeof path === 'string') return { kind: 'read', detail: path };
  if (call.kind === 'edit' && typeof diff === 'string') return { kind: 'edit', path: String(fileName), detail: diff };

  const changes = call.content?.filter((content) => content.type === 'diff') ?? [];
  if (changes.length) {
    const marked = (mark: string, text?: string | null): string => (text ? `${text.replace(/^/gm, mark)}\n` : '');
    const detail = changes.map((one) => `--- ${one.path}\n${marked('-', one.oldText)}${marked('+', one.newText)}`);
    return { kind: 'edit', path: changes.map((one) => one.path).join(', '), detail: detail.join('') };
  }
  const title = call.title ?? 'a tool';
  if (Object.keys(input).length)
    return { kind: 'other', title, detail: JSON.stringify(input, null, 2), reads: readsOf(call, input) };

  const texts = (call.content ?? []).flatMap((one) =>
    one.type === 'content' && one.content.type === 'text' ? one.content.text : [],
  );
  if (call.kind !== 'execute') return { kind: 'other', title, detail: texts.join('\n') || '{}' };
  // The command may be in either. A title of one word beside a text is the tool's name.
  const parts = texts.length && !/\s/.test(title) ? texts : [title, ...texts];
  return { kind: 'commandText', detail: [...new Set(parts)].join('\n') };
}

const textsUnder = (key: RegExp, input: object): string[] =>
  Object.entries(input)
    .flatMap(([name, value]) => (key.test(name) ? value : []))
    .filter((value) => typeof value === 'string');

function readsOf({ kind, locations }: ToolCallUpdate, input: object): string[] | undefined {
  if (kind !== 'read' && kind !== 'search') return undefined;
  // A glob can lead out of the folder that is searched.
  if (textsUnder(/glob|include|pattern/i, input).some((text) => /(?:^|[{,])(?:[~/]|\w:)|\.\./.test(text)))
    return undefined;
  const paths = [...(locations ?? []).map(({ path }) => path), ...textsUnder(PATH_KEY, input)];
  // With no path it may be a search of the web.
  return paths.length === 0 && kind === 'search' && 'pattern' in input ? ['.'] : paths;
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
