import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { openSandbox } from '../../src/agent/copilot/sandbox.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { folderWith, write } from '../secrets/project.ts';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';

// Hooks are listed by a program of ours, which is run from its source here.
process.execArgv = ['--import', 'tsx'];

export const hasSandbox = spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'true']).status === 0;

export const bash = (command, more = {}) => ({ tool: 'bash', args: { command, description: 'A look', ...more } });

/** An owner's checkout, a linked worktree of it, and a real Copilot whose model takes the steps that a turn is given. */
export async function withWorktree({ tracked = {}, owners = {}, env = {}, flags = [] } = {}) {
  const base = folderWith({});
  const [root, folder, home] = ['checkout', 'worktree', 'home'].map((name) => join(base, name));
  write(root, { 'README.md': 'A needle\n', ...tracked });
  write(home, { '.copilot/settings.json': '{}', ...owners });
  const git = (...args) =>
    execFileSync('git', ['-C', root, '-c', 'user.name=T', '-c', 'user.email=t@example.com', ...args], {
      stdio: 'pipe',
    });
  git('init', '-b', 'main');
  git('add', '-A');
  git('commit', '-m', 'First');
  git('worktree', 'add', '--detach', folder);

  let steps = [];
  const model = await startModel((seen) => {
    const step = steps.shift() ?? { text: 'Done.' };
    return typeof step === 'function' ? step(seen) : step;
  });
  const shared = copilotEnv(model, home);
  const variables = {
    ...shared,
    HOME: home,
    XDG_CACHE_HOME: join(shared.HOME, '.cache'),
    XDG_DATA_HOME: join(base, 'data'),
  };
  for (const [name, value] of Object.entries({ ...variables, ...env })) vi.stubEnv(name, value);
  onTestFinished(async () => {
    await model.close();
    vi.unstubAllEnvs();
  });

  const command = { argv: [copilotPath, ...flags], isCopilot: true };
  const secrets = new Secrets(root, process.env);
  const readonlyPaths = [join(root, '.git')];
  const policy = { folder, cwd: folder, readonlyPaths, hosts: [], temp: join(base, 'temp'), offLimits: [root] };
  async function open(more = {}, argv = command.argv) {
    const sandbox = await openSandbox({ ...command, argv }, { root }, { ...policy, ...more }, secrets);
    onTestFinished(() => sandbox.agent?.stop());
    return sandbox;
  }

  const session = { id: null, lost: false };
  function turn({ agent, unavailable }, script, { text = 'Go', images = [], ...more } = {}) {
    if (unavailable) throw new Error(unavailable);
    steps = [...script];
    const heard = { asked: [], unasked: [], overtaken: [], progress: [] };
    const steers = [];
    const result = agent.run({
      sessionId: session.id,
      signal: new AbortController().signal,
      progress: (progress) => heard.progress.push(structuredClone(progress)),
      permit: async (permission) => heard.asked.push(permission) > 0,
      ranUnasked: (permission) => heard.unasked.push(permission),
      overtaken: (said) => heard.overtaken.push(said),
      steering: { pending: () => steers.length > 0, take: async () => ({ text: steers.splice(0).join(), images: [] }) },
      async prompt({ id, lost }) {
        Object.assign(session, { id, lost });
        return { text, images };
      },
      ...more,
    });
    return { ...heard, result, steer: (words) => steers.push(words) };
  }
  return {
    ...{ base, root, folder, home, git, model, command, policy, secrets, session, open, turn },
    has: (name) => existsSync(join(folder, name)),
    read: (name) => readFileSync(join(folder, name), 'utf8'),
    told: () => JSON.stringify(model.requests.at(-1).messages),
    results: () => model.requests.at(-1).toolResults,
  };
}
