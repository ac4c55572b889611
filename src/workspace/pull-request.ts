import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codeOf, Problem } from '../runtime/problem.ts';
import { runProgram } from '../runtime/spawn.ts';
import { MINUTE } from '../runtime/time.ts';
import { shorten } from '../runtime/words.ts';

export interface PullRequest {
  branch: string;
  target: string;
  title: string;
  body: string;
}

/** A service that hosts a repository. */
export interface Forge {
  /** The page on which a person opens the pull request. */
  link: string;
  /** Each gives the pull request's address. Absent where we drive no command-line tool. */
  tool?: { findOpen(): Promise<string | null>; create(): Promise<string> };
}

const NO_PROMPTS = { GH_PROMPT_DISABLED: '1', AZURE_EXTENSION_USE_DYNAMIC_INSTALL: 'no' };

/** Null for a remote on no service that we know. Its user name and password are never passed on. */
export function forgeFor(remoteUrl: string, request: PullRequest): Forge | null {
  const address = remoteUrl.includes('://') ? remoteUrl : `ssh://${remoteUrl.replace(':', '/')}`;
  if (!URL.canParse(address)) return null;
  const url = new URL(address);
  const host = url.protocol.startsWith('http') ? url.host : url.hostname;
  const path = url.pathname.replace(/^\/+|(\.git)?\/*$/g, '');
  const [branch, target] = [request.branch, request.target].map((name) =>
    encodeURIComponent(name).replaceAll('%2F', '/'),
  );

  const gitHub = (repository: string): Forge => ({
    link: `https://${repository}/compare/${target}...${branch}?expand=1`,
    tool: gitHubTool(repository, request),
  });

  // An SSH alias such as `github.com-work` stands for the same service.
  if (/^(ssh\.)?github\.com(-[\w-]+)?$/.test(host)) return gitHub(`github.com/${path}`);
  if (/^github\..+\.|\.ghe\.com$/.test(host)) return gitHub(`${host}/${path}`);
  if (/^gitlab\./.test(host)) {
    const query = `merge_request%5Bsource_branch%5D=${branch}&merge_request%5Btarget_branch%5D=${target}`;
    return { link: `https://${host}/${path}/-/merge_requests/new?${query}` };
  }
  const azure =
    /^(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com\/v3\/([^/]+)\/([^/]+)\/([^/]+)$/.exec(`${host}/${path}`) ??
    /^dev\.azure\.com\/([^/]+)\/(?:([^/]+)\/)?_git\/([^/]+)$/.exec(`${host}/${path}`) ??
    /^([^.]+)\.visualstudio\.com\/(?:DefaultCollection\/)?(?:([^/]+)\/)?_git\/([^/]+)$/.exec(`${host}/${path}`);
  if (!azure) return null;
  const [, organization, named, repository = ''] = azure;
  const [home, project] = [`https://dev.azure.com/${organization}`, named ?? repository];
  const page = `${home}/${project}/_git/${repository}`;
  return {
    link: `${page}/pullrequestcreate?sourceRef=${branch}&targetRef=${target}`,
    tool: azureTool(page, request, {
      organization: home,
      project: decodeURIComponent(project),
      repository: decodeURIComponent(repository),
    }),
  };
}

function gitHubTool(repository: string, { branch, target, title, body }: PullRequest): Forge['tool'] {
  const where = [`--repo=${repository}`, `--head=${branch}`];
  return {
    async findOpen() {
      const output = await run(['gh', 'pr', 'list', ...where, '--state=open', '--json=url,isCrossRepository']);
      const found: { url: string; isCrossRepository: boolean }[] = JSON.parse(output);
      return found.find(({ isCrossRepository }) => !isCrossRepository)?.url ?? null;
    },
    async create() {
      const create = ['gh', 'pr', 'create', ...where, `--base=${target}`, `--title=${title}`];
      return (await run(create, { '--body-file=': fit(body, 65_536) })).replace(/^.*\n/s, '');
    },
  };
}

function azureTool(page: string, request: PullRequest, repository: Record<string, string>): Forge['tool'] {
  // az reads a value that starts with @ from that file, once. So no text passes through cmd.exe, or names a file itself.
  const az = async (command: string, values: Record<string, string>): Promise<string> => {
    const all = Object.entries({ ...repository, 'source-branch': request.branch, ...values });
    const files = Object.fromEntries(all.map(([option, value]) => [`--${option}=@`, value]));
    return run(['az', 'repos', 'pr', command, '--detect=false', '--output=json'], files);
  };
  const urlOf = ({ pullRequestId }: { pullRequestId: number }): string => `${page}/pullrequest/${pullRequestId}`;
  return {
    findOpen: async () => JSON.parse(await az('list', { status: 'active' })).map(urlOf)[0] ?? null,
    async create() {
      const values = { 'target-branch': request.target, title: request.title, description: fit(request.body, 4000) };
      return urlOf(JSON.parse(await az('create', values)));
    },
  };
}

/** Cuts the middle, since who asked and who approved stands at one end. */
function fit(text: string, max: number): string {
  const half = max / 2 - 2;
  return text.length > max ? `${text.slice(0, half)}\n…\n${text.slice(-half)}` : text;
}

/** Each text in `files` is written to a file, whose path completes the option. */
async function run(argv: string[], files: Record<string, string> = {}): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), 'pull-request-'));
  try {
    const options: string[] = [];
    for (const [option, text] of Object.entries(files)) {
      const file = `value-${options.length}`;
      await writeFile(join(folder, file), text);
      options.push(option + file);
    }
    const exit = await runProgram([...argv, ...options], 2 * MINUTE, {
      cwd: folder,
      env: { ...process.env, ...NO_PROMPTS },
    });
    if (exit?.code === 0) return exit.stdout.trim();
    throw new Problem(exit ? `${argv[0]} failed: ${shorten(exit.stderr, 400)}` : `${argv[0]} took too long.`);
  } catch (error) {
    throw codeOf(error) === 'ENOENT'
      ? new Problem(`${argv[0]} is not installed, so I cannot reach the pull request.`)
      : error;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
