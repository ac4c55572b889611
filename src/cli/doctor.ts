import { loadConfig, loadSignIn } from '../config/config.ts';
import { findProject, type Project, requireProject } from '../config/project.ts';
import { Problem } from '../runtime/problem.ts';
import { count } from '../runtime/words.ts';
import { checksFor } from '../setup/checks.ts';
import { type CheckFinding, describeFinding, examine, type Subject } from '../setup/findings.ts';
import { graphTokens, type SignIn } from '../teams/auth/sign-in.ts';
import { GraphClient } from '../teams/graph/client.ts';

export async function doctor({ json = false, ring }: { json?: boolean; ring?: boolean }): Promise<void> {
  const project = findProject();
  const signIn = signInDespiteFaults(project);
  const subject: Subject = {
    root: project?.root ?? process.cwd(),
    config: () => loadConfig(requireProject()),
    auth: signIn.auth,
    ring,
    graph: new GraphClient(graphTokens(signIn)),
  };
  const checks: CheckFinding[] = [];
  for await (const finding of examine(checksFor(subject), subject)) {
    checks.push(finding);
    if (!json) console.log(describeFinding(finding));
  }
  const failures = checks.filter(({ status }) => status === 'failed').length;
  if (failures) process.exitCode = 1;
  const documented = checks.map(({ hint, code: _, ...check }) => ({ ...check, cure: hint }));
  if (json) console.log(JSON.stringify({ ok: !failures, checks: documented }, null, 2));
  else console.log(failures ? `\n${count(failures, 'check')} failed.` : '\nPresence has all that it needs.');
}

/** The config's own check reports its faults, and the others go on without it. */
function signInDespiteFaults(project: Project | null): SignIn {
  try {
    return project ? loadSignIn(project) : {};
  } catch (error) {
    if (error instanceof Problem) return {};
    throw error;
  }
}
