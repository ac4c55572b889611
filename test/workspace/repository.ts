import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Secrets } from '../../src/secrets/secrets.ts';
import { allowanceToRun } from '../../src/workspace/policy.ts';
import { write } from '../secrets/project.ts';

export const hasRg = !spawnSync('rg', ['--version']).error;

/** Every secret, and the text of the file outside the project, holds this. */
export const MARK = 'Kettle';

export function gitIn(root, env = {}) {
  const identity = ['-c', 'user.name=Ada', '-c', 'user.email=ada@example.com'];
  const git = (...args) =>
    execFileSync('git', [...identity, ...args], { cwd: root, env: { PATH: process.env.PATH, ...env }, stdio: 'pipe' })
      .toString()
      .trim();
  const commit = (message, files) => {
    write(root, files);
    git('add', '-A');
    git('commit', '-m', message);
  };
  return { git, commit };
}

/**
 * A project with four commits. With `secrets` it has an ignored `.env`, a link to it, a pipe, a link to a folder
 * outside, and secrets in a stash and in `HEAD~4`, which `HEAD~3` removed.
 */
export function scratchRepository({ secrets = true } = {}) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'read-only-')));
  const root = join(scratch, 'project');
  const env = { PATH: process.env.PATH, HOME: scratch };
  write(scratch, { 'outside/notes.txt': `limit ${MARK}\n`, 'project/.gitignore': '.env\nlinks/\nnode_modules/\n' });
  const { git, commit } = gitIn(root, env);
  git('init', '-b', 'main');
  commit('Start', { 'README.md': '# A limit\n', 'src/a.ts': 'export const limit = 1;\n', 'docs/my notes.md': 'foo\n' });
  if (secrets) {
    commit('Add settings', { 'old.json': `{"password":"Birch-${MARK}-28"}\n` });
    git('tag', 'blob', 'HEAD:old.json');
    git('rm', 'old.json');
    commit('Remove settings', {});
  }
  for (const n of [2, 3, 4])
    commit(`Raise to ${n}`, { 'src/a.ts': `export const limit = ${n};\n`, 'src/b.json': `[${n}]\n` });
  if (secrets) {
    write(root, { 'src/b.json': `{"password":"Cedar-${MARK}-35"}\n` });
    git('stash');
    write(root, { '.env': `DB_PASSWORD=Maple-${MARK}-71\n`, 'links/plain.md': 'foo\n' });
    symlinkSync('../.env', join(root, 'links/env.ts'));
    symlinkSync('../../outside', join(root, 'links/out'));
    execFileSync('mkfifo', [join(root, 'links/pipe.ts')]);
  }
  write(root, { 'README.md': '# A limit, edited\n' });

  const rules = { root, secrets: new Secrets(root, {}), env, windows: false, patterns: [], grantedBy: () => undefined };
  const decide = (line, more = {}, shell = { cwd: root, fresh: true }) =>
    allowanceToRun(line.replaceAll('<project>', root), shell, { ...rules, ...more });
  return { scratch, root, env, git, commit, rules, decide, remove: () => rmSync(scratch, { recursive: true }) };
}
