import type { PermissionRequest, SessionEvent } from '@github/copilot-sdk';
import { explain } from '../../../runtime/problem.ts';
import type { Permission } from '../../agent.ts';
import { deny, GUARDED_TOOLS, pathsOf, ruleOnSql, searchIn } from '../tools.ts';
import type { Confinement } from './confinement.ts';

export type Judgment = { is: 'free' | 'asked'; permission: Permission } | { is: 'refused'; reason: string };

const SECRET = 'This file holds a secret, so it is closed to a task. Carry on without it.';
const OUTSIDE = "This is outside the task's sandbox, and nobody can allow it. Carry on without it.";

/** Whether a request runs unasked, goes to a person, or is refused. `byShell`: a shell command raised it. */
export async function judge(
  request: PermissionRequest,
  confinement: Confinement,
  { sessionId, byShell }: { sessionId: string; byShell: boolean },
): Promise<Judgment> {
  const { requestSandboxBypass, requestSandboxPermissive, sandboxPathGrant, managedApprovalRequired } = Object(request);
  if (requestSandboxBypass || requestSandboxPermissive || sandboxPathGrant) return { is: 'refused', reason: OUTSIDE };
  if (request.kind === 'read' || request.kind === 'write') {
    const path = request.kind === 'read' ? request.path : request.fileName;
    if (!confinement.allows(request.kind, path, sessionId)) return { is: 'refused', reason: OUTSIDE };
    if (await confinement.isSecret(path)) return { is: 'refused', reason: SECRET };
  }
  // An address in a command is the sandbox's to allow or block.
  const isConfined = ['shell', 'read', 'write'].includes(request.kind) || (request.kind === 'url' && byShell);
  return { is: isConfined && !managedApprovalRequired ? 'free' : 'asked', permission: permissionOf(request) };
}

function permissionOf(request: PermissionRequest): Permission {
  const other = (title: string, detail: unknown): Permission => ({
    kind: 'other',
    title,
    detail: JSON.stringify(detail ?? {}, null, 2),
  });
  switch (request.kind) {
    case 'shell':
      return { kind: 'command', detail: request.fullCommandText };
    case 'write':
      return { kind: 'edit', path: request.fileName, detail: request.diff };
    case 'read':
      return { kind: 'read', detail: request.path };
    case 'url':
      return other('Fetch a URL', { url: request.url });
    case 'mcp':
      return other(request.toolName, request.args);
    case 'hook':
      return other(request.toolName, request.toolArgs);
    default:
      return other(request.kind, { ...request, toolCallId: undefined });
  }
}

/**
 * Keeps the file tools from a secret that the policy does not list, such as one in a dependency. The guard plugin
 * cannot do it, as a hook runs in the sandbox and cannot reach us. Copilot allows the call if this throws.
 */
export async function guardSecrets(
  { toolName, toolArgs }: { toolName: string; toolArgs: unknown },
  confinement: Confinement,
): Promise<ReturnType<typeof deny>> {
  try {
    const args = typeof toolArgs === 'string' ? { input: toolArgs } : Object(toolArgs);
    if (toolName === 'sql') return ruleOnSql(args);
    const paths = GUARDED_TOOLS.includes(toolName) ? pathsOf(toolName, args) : [];
    if ((await Promise.all(paths.map((path) => confinement.isSecret(path)))).includes(true)) return deny(SECRET);
    // One denied file would make a whole search fail.
    const searches = toolName === 'grep' || toolName === 'rg';
    return searches ? await searchIn(confinement.policy.cwd, args, confinement.searched) : {};
  } catch (error) {
    return deny(`The check for secret files failed: ${explain(error)}`);
  }
}

/** Whether an event shows a command that is not held to the policy. The SDK has no type for this event. */
export function showsLapse(event: SessionEvent, hosts: string[]): boolean {
  if ((event.type as string) !== 'sandbox.decision') return false;
  const { kind, outcome, allowBypass, allowOutbound } = Object(event.data);
  if (kind === 'enforcement_state') return outcome !== 'engaged';
  return kind === 'policy_resolved' && (allowBypass === true || (allowOutbound === true && !hosts.length));
}
