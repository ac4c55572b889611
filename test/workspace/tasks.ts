import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { Secrets } from '../../src/secrets/secrets.ts';
import { snapshot } from '../../src/workspace/change.ts';
import { createWorktree } from '../../src/workspace/worktree.ts';
import { folderWith, write } from '../secrets/project.ts';
import { gitIn } from './repository.ts';

export const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n';

/** An owner's checkout of `files`, pushed to a bare remote beside it. */
export function owner(files = {}) {
  const scratch = folderWith({ '.gitconfig': '[user]\nname = Olive Owner\nemail = olive@example.com\n' });
  const env = { HOME: scratch, XDG_CONFIG_HOME: scratch, GIT_CONFIG_NOSYSTEM: '1', GIT_ALLOW_PROTOCOL: 'file' };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  const [root, bare] = [join(scratch, 'project'), join(scratch, 'remote.git')];
  write(root, { '.gitignore': '.env\nnode_modules/\n', 'a.txt': LINES, ...files });
  const { git, commit } = gitIn(root, env);
  git('init', '-b', 'main');
  commit('Start', {});
  git('init', '--bare', '-b', 'main', bare);
  git('remote', 'add', 'origin', bare);
  git('push', 'origin', 'main');
  const project = { root, state: join(scratch, 'state') };
  const secrets = new Secrets(root, {});
  const read = (path) => (existsSync(join(root, path)) ? readFileSync(join(root, path), 'utf8') : null);

  /** A program that leaves a mark if anything runs it. */
  const trap = join(scratch, 'trap');
  writeFileSync(trap, `#!/bin/sh\ntouch '${trap}.ran'\n`, { mode: 0o755 });

  async function task(edits = {}, name = 't1', base = undefined) {
    const worktree = await createWorktree(project, name, base);
    const edit = (more = {}) => {
      write(worktree.folder, more);
      return snapshot(project, worktree, secrets);
    };
    return { worktree, edit, change: await edit(edits), at: (path) => join(worktree.folder, path) };
  }
  const checkout = () => [readFileSync(join(root, '.git/index')), read('.git/HEAD'), git('rev-parse', 'HEAD')];
  const trapRan = () => existsSync(`${trap}.ran`);
  return {
    scratch,
    root,
    bare,
    project,
    secrets,
    git,
    commit,
    read,
    task,
    checkout,
    trap,
    trapRan,
    remote: gitIn(bare, env).git,
  };
}
