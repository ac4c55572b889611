import { checkSandbox } from '../agent/copilot/sandbox.ts';
import { Secrets } from '../secrets/secrets.ts';
import { git } from '../workspace/git.ts';
import { hasTasksIn } from '../workspace/workspace.ts';
import type { Check, CheckResult, Subject } from './findings.ts';

/** None of them fails, as everything else works without tasks. */
export const taskChecks: Check[] = [
  { name: 'tasks', needs: ['config', 'agent'], run: checkTasks },
  { name: 'git', needs: ['config'], run: checkGit },
];

/** Tasks need `rev-parse --path-format` and settings from the environment, which came with 2.31. */
export async function isGitTooOld(folder: string): Promise<boolean> {
  const [, major, minor] = /(\d+)\.(\d+)/.exec(await git(folder, ['version'])) ?? [];
  return Number(major) * 1000 + Number(minor) < 2031;
}

async function checkTasks({ config, root }: Subject): Promise<CheckResult | string> {
  const { agent, tasks, permissions } = config();
  if (!tasks) return 'Off, as "tasks" is false.';
  if (!(await hasTasksIn(config(), root))) {
    return permissions === 'deny'
      ? 'Off, as "permissions" is "deny".'
      : 'Off, as they need git, and a project in a repository that has a commit.';
  }
  const missing = await checkSandbox(agent, { root }, await Secrets.scanned(root, process.env), tasks.hosts);
  if (!missing) {
    const network = tasks.hosts.length ? `reaches only ${tasks.hosts.join(', ')}` : 'is off';
    return `Tasks run in a sandbox, so their commands need no approval. Its network ${network}.`;
  }
  const commands = permissions === 'allow' ? 'run unasked, as you' : 'ask';
  const detail = `Tasks have no sandbox here, so their commands ${commands}. ${missing.unavailable}`;
  return { status: 'warning', code: 'tasks', detail, hint: missing.hint };
}

async function checkGit({ config, root }: Subject): Promise<CheckResult | null> {
  if (!(await hasTasksIn(config(), root))) return null;
  if (await isGitTooOld(root)) {
    const hint = 'Update git, or set teamsConfig.tasks to false.';
    return { status: 'warning', code: 'tasks', detail: 'This git is older than 2.31, so every task would fail.', hint };
  }
  if (await git(root, ['-c', 'user.useConfigOnly=true', 'var', 'GIT_AUTHOR_IDENT']).catch(() => null)) return null;
  return {
    status: 'warning',
    code: 'tasks',
    detail: 'Git has no name and email address here, so an approved task cannot be committed.',
    hint: 'Set user.name and user.email with git config.',
  };
}
