import { loadConfig, loadSignIn } from '../config/config.ts';
import { findProject, type Project, requireProject } from '../config/project.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { count } from '../runtime/words.ts';
import { checksFor } from '../setup/checks.ts';
import { consentRequest, forAdministrator } from '../setup/consent.ts';
import { type CheckFinding, describeFinding, examine, type Subject } from '../setup/findings.ts';
import { graphTokens, type SignIn } from '../teams/auth/sign-in.ts';
import { GraphClient } from '../teams/graph/client.ts';

type DoctorOptions = Partial<Record<'json' | 'ring' | 'live' | 'yes', boolean>>;

export async function doctor({ json = false, ring, live: wantsLive, yes = false }: DoctorOptions): Promise<void> {
  if (yes && !wantsLive) throw new Problem('--yes goes with --live.');
  if (wantsLive && !yes && !(process.stdin.isTTY && process.stderr.isTTY)) {
    const hint = `To post without being asked, run ${ourCommand('doctor --live --yes')}.`;
    throw new Problem('--live posts in the channel, and there is no terminal to ask in.', hint);
  }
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
  if (!json) process.stdout.write(forAdministrator(checks));
  const live = wantsLive ? await (await import('./doctor-live.ts')).doctorLive(checks, json, yes) : undefined;
  const statuses = [...checks, ...Object.values(live?.results ?? {})].map(({ status }) => status);
  const failures = statuses.filter((status) => status === 'failed').length;
  if (failures) process.exitCode = 1;
  const documented = checks.map(({ hint, code: _, consent, ...check }) => ({
    ...check,
    cure: hint,
    forward: consent && consentRequest(consent),
  }));
  if (json) console.log(JSON.stringify({ ok: !failures, checks: documented, live }, null, 2));
  else console.log(`\n${summary(failures, statuses.filter((status) => status === 'unknown').length)}`);
}

function summary(failures: number, unknown: number): string {
  if (failures) return `${count(failures, 'check')} failed.`;
  return unknown ? `No check failed, but ${unknown} could not tell.` : 'Presence has all that it needs.';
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
