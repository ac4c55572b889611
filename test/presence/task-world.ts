import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { write } from '../secrets/project.ts';
import { setUp } from '../support/setup.ts';
import { built, readIfThere, script } from '../support/world.ts';
import { gitIn } from '../workspace/repository.ts';

const REMOTE = 'https://github.com/acme/shop.git';

/** An instruction that starts a task, in which the stand-in takes these steps. */
export const task = (...steps) => script(...steps).replace('@artemis', '@artemis task:');

/** The steps of a change to one file. */
export const change = (path, text, title = `Change ${path} as asked`) => [
  { write: path, text },
  { say: `${title}\n\nIt now reads differently.` },
];

/** A world whose project is in git, with a local remote and a stand-in for `gh`. The daemon is not yet started. */
export async function inGit({ files = {}, teamsConfig = {}, ...options } = {}, create = undefined) {
  const agentCommand = [process.execPath, built, 'stand-in'];
  return putInGit(await setUp({ teamsConfig: { agentCommand, ...teamsConfig }, ...options }, create), files);
}

export function putInGit(world, files) {
  const [bare, forge] = [join(world.scratch, 'remote.git'), join(world.scratch, 'forge.json')];
  Object.assign(world.env, { FORGE: forge, GIT_CONFIG_NOSYSTEM: '1', GIT_ALLOW_PROTOCOL: 'file' });
  const program = (name, text) =>
    writeFileSync(join(world.scratch, 'bin', name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  const gh = `'${process.execPath}' '${fileURLToPath(new URL('../workspace/forge.mjs', import.meta.url))}' gh "$@"`;
  program('gh', gh);

  write(world.root, { '.gitignore': '.squad/\ndist/\nnode_modules/\n', 'a.txt': 'one\n', 'b.txt': 'two\n', ...files });
  const { git, commit } = gitIn(world.root, { HOME: world.scratch });
  git('init', '-b', 'main');
  git('config', 'user.name', 'Dana Whitfield');
  git('config', 'user.email', 'dana@example.com');
  commit('Start', {});
  git('init', '--bare', '-b', 'main', bare);
  git('remote', 'add', 'origin', REMOTE);
  git('config', `url.${bare}.insteadOf`, REMOTE);
  git('push', 'origin', 'main');
  const remote = gitIn(bare, { HOME: world.scratch }).git;

  return Object.assign(world, {
    git,
    commit,
    remote,
    program,
    gh,
    read: (path) => readIfThere(world.path(path)),
    pullRequests: () => JSON.parse(readIfThere(forge) || '[]'),
    branches: () => remote('branch', '--list', 'artemis/*', '--format=%(refname:short)').split('\n').filter(Boolean),
    worktrees: () => readdirSync(world.state('worktrees')),
    /** All that the owner would notice of their checkout. */
    checkout: () => [
      readFileSync(world.path('.git/index')),
      git('rev-parse', 'HEAD'),
      git('--no-optional-locks', 'status', '-sb'),
      git('diff'),
    ],
    async review(message, nth = 1) {
      const post = await world.post(message, /^🔍 (?!In review)/, nth);
      return { post, code: (post.edits[0] ?? post.html).match(/approve (\w{4})\b/)[1] };
    },
  });
}
