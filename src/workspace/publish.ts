import { explain, Problem } from '../runtime/problem.ts';
import { printable, shorten } from '../runtime/words.ts';
import { type Change, refuseIfBlocked } from './change.ts';
import { HostRepository, type ProjectFolders } from './host-repository.ts';
import { forgeFor, type PullRequest } from './pull-request.ts';
import type { Worktree } from './worktree.ts';

export interface Publication {
  branch: string;
  commit: string;
  pushed: boolean;
  url: string | null;
  /** Whether a pull request exists. If not, `url` is where to open one. */
  opened: boolean;
  /** What to say in the thread. Nothing is lost, and publishing again carries on. */
  problem: string | null;
}

interface Options {
  branch: string;
  title: string;
  body: string;
  previous?: Publication;
}

function slug(text: string): string {
  const unaccented = text.normalize('NFKD').replace(/\p{M}/gu, '');
  const words = unaccented.toLowerCase().match(/[a-z\d]+/g) ?? [];
  return words.join('-').slice(0, 40).replace(/-$/, '');
}

export function branchFor(name: string, summary: string, id: string): string {
  return `${slug(name) || 'agent'}/${slug(summary) || 'task'}-${slug(id)}`;
}

/**
 * Each step first looks whether it is done, so a call that was killed can be repeated. None of the owner's hooks runs.
 * Throws a Problem if no commit can be made. What fails later is in the result.
 */
export async function publish(
  project: ProjectFolders,
  worktree: Worktree,
  change: Change,
  options: Options,
): Promise<Publication> {
  refuseIfBlocked(change);
  const { previous } = options;
  const branch = previous?.branch ?? options.branch;
  if (!/^\w[\w-]*\/\w[\w-]*$/.test(branch))
    throw new Problem(`"${shorten(branch, 80)}" is no name for a task's branch.`);
  const title = printable(shorten(options.title, 120)) || branch;
  const body = printable(options.body.replaceAll('\r\n', '\n'));
  const repository = await HostRepository.open(project);

  // Noted before any branch moves, so that a later call knows which commits are ours.
  const note = `${repository.refs}/${worktree.name}/published`;
  const noted = (await repository.ask(['rev-parse', '--verify', note])) ?? previous?.commit ?? worktree.base;
  const commitsTo = (tip: string): Promise<string[]> => repository.lines(['rev-list', `${worktree.base}..${tip}`]);
  const remote = await repository.remote();
  // The remote may have refused a commit for what it is, such as its address or a line in it, so that is made anew.
  const refused = remote && previous?.problem && !previous.pushed ? await commitsTo(previous.commit) : [];
  const last =
    remote && noted === refused[0] ? ((await newestOn(repository, remote, branch, refused)) ?? worktree.base) : noted;
  const isCommitted = (await repository.git(['rev-parse', `${last}^{tree}`])) === change.tree;
  const commit = isCommitted ? last : await commitAsOwner(repository, change.tree, [last], `${title}\n\n${body}`);
  await repository.updateRef(note, commit);
  const ours = await commitsTo(commit);

  const result: Publication = {
    branch,
    commit,
    pushed: false,
    url: previous?.url ?? null,
    opened: previous?.opened ?? false,
    problem: null,
  };
  const problems: (string | null)[] = [];
  try {
    problems.push(await moveBranch(repository, branch, commit, [...refused, ...ours], !previous));
    if (remote) {
      await refuseUnpushedBase(repository, remote, worktree);
      problems.push(await push(repository, remote, branch, commit, ours));
      result.pushed = true;
      const target = worktree.baseBranch;
      if (target) problems.push(await openPullRequest(repository, remote, { branch, target, title, body }, result));
    }
  } catch (error) {
    problems.push(wordsOf(error));
  }
  return { ...result, problem: problems.filter(Boolean).join(' ') || null };
}

/** Git may quote the remote's address with the token in it. */
const wordsOf = (error: unknown): string => shorten(explain(error).replace(/:\/\/[^\s/]*@/g, '://'), 800);

async function commitAsOwner(
  repository: HostRepository,
  tree: string,
  parents: string[],
  message: string,
): Promise<string> {
  if ((await repository.ask(['-c', 'user.useConfigOnly=true', 'var', 'GIT_AUTHOR_IDENT'])) === null) {
    throw new Problem(
      'Git has no name and email address to commit with.',
      'Set user.name and user.email with git config.',
    );
  }
  // commit-tree does not read this setting itself.
  const sign = (await repository.ask(['config', '--type=bool', 'commit.gpgSign'])) === 'true' ? ['-S'] : [];
  return repository.git(
    ['commit-tree', ...sign, ...parents.flatMap((parent) => ['-p', parent]), tree],
    `${message.trim()}\n`,
  );
}

const contains = async (repository: HostRepository, tip: string, commit = ''): Promise<boolean> =>
  (await repository.ask(['merge-base', '--is-ancestor', commit, tip])) !== null;

const taken = (branch: string): Problem =>
  new Problem(
    `The branch ${branch} was rewritten, as by a rebase, or is somebody else's, so I left it alone.`,
    `To build on it, fetch it and write "task from ${branch}: …" in a new thread.`,
  );

/** Gives what there is to say, if anything. */
async function moveBranch(
  repository: HostRepository,
  branch: string,
  commit: string,
  ours: string[],
  isNew: boolean,
): Promise<string | null> {
  const ref = `refs/heads/${branch}`;
  const tip = await repository.ask(['show-ref', '--verify', '--hash', ref]);
  if (tip && (await contains(repository, tip, commit))) return null;
  if (tip && isNew && !(await contains(repository, tip, ours.at(-1)))) throw taken(branch);
  const isCheckedOut = (await repository.lines(['worktree', 'list', '--porcelain'])).includes(`branch ${ref}`);
  if (isCheckedOut || (tip && !ours.includes(tip))) {
    return `The local branch ${branch} is in use, so I did not move it to the new commit, ${commit.slice(0, 10)}.`;
  }
  await repository.updateRef(ref, commit, tip ?? '');
  return null;
}

/** A push would take along the owner's own commits, which were in no review. */
async function refuseUnpushedBase(repository: HostRepository, remote: string, worktree: Worktree): Promise<void> {
  if (await repository.git(['rev-list', '-1', worktree.base, '--not', `--remotes=${remote}`])) {
    throw new Problem(
      `I did not push, as the task started from commits that are not on ${remote}.`,
      `Push ${worktree.baseBranch ?? 'them'} first.`,
    );
  }
}

/** Where the branch stands on the remote, if it is there. A commit that is not one of ours is fetched. */
async function remoteTip(
  repository: HostRepository,
  remote: string,
  branch: string,
  ours: string[],
): Promise<string | undefined> {
  const ref = `refs/heads/${branch}`;
  const rows = (await repository.lines(['ls-remote', '--', remote, ref])).map((line) => line.split('\t'));
  const tip = rows.find(([, name]) => name === ref)?.[0];
  const quietly = ['--no-tags', '--no-write-fetch-head', '--no-recurse-submodules', '--no-auto-gc', '--refmap='];
  if (tip && !ours.includes(tip)) await repository.git(['fetch', ...quietly, '--', remote, ref]);
  return tip;
}

/** The newest of our commits that the remote's branch has. */
async function newestOn(
  repository: HostRepository,
  remote: string,
  branch: string,
  ours: string[],
): Promise<string | undefined> {
  const tip = await remoteTip(repository, remote, branch, ours).catch((error) => {
    throw new Problem(wordsOf(error));
  });
  for (const commit of ours) if (tip && (await contains(repository, tip, commit))) return commit;
}

/** Gives what there is to say, if anything. */
async function push(
  repository: HostRepository,
  remote: string,
  branch: string,
  commit: string,
  ours: string[],
): Promise<string | null> {
  const ref = `refs/heads/${branch}`;
  const send = (id: string): Promise<string> =>
    repository.git(['push', '--quiet', '--no-follow-tags', '--recurse-submodules=no', '--', remote, `${id}:${ref}`]);
  const tip = await remoteTip(repository, remote, branch, ours);
  if (!tip || ours.includes(tip)) {
    if (tip !== commit) await send(commit);
    return null;
  }
  if (await contains(repository, tip, commit)) return null;
  if (!(await contains(repository, tip, ours.at(-1)))) throw taken(branch);
  const merged = await repository.ask(['merge-tree', '--write-tree', tip, commit]);
  const news = `Somebody else has pushed to ${branch}`;
  if (merged === null)
    throw new Problem(`${news}, and I cannot merge this revision with their commits, so I did not push it.`);
  await send(await commitAsOwner(repository, merged, [tip, commit], `Merge a revision into ${branch}`));
  return `${news}. I kept their commits, and merged this revision with them.`;
}

/** Writes into `result` as it goes, so that a failure still leaves the link. Gives what there is to say, if anything. */
async function openPullRequest(
  repository: HostRepository,
  remote: string,
  request: PullRequest,
  result: Publication,
): Promise<string | null> {
  // As written, and as `insteadOf` rewrites it: either may be the one that names the service.
  const urls = [
    await repository.git(['config', `remote.${remote}.url`]),
    await repository.git(['remote', 'get-url', '--', remote]),
  ];
  const forge = urls.map((url) => forgeFor(url, request)).find(Boolean);
  if (!forge) return null;
  if (!result.opened) result.url = forge.link;
  if (!forge.tool) return null;
  const open = await forge.tool.findOpen();
  const isClosed = !open && result.opened;
  if (isClosed) Object.assign(result, { url: forge.link, opened: false });
  Object.assign(result, { url: open ?? (await forge.tool.create()), opened: true });
  return isClosed ? 'The earlier one is merged or closed. If it was squashed, this one lists its changes again.' : null;
}
