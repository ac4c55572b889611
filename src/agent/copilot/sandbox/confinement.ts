import { existsSync, lstatSync, readdirSync, realpathSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import type { SessionConfig } from '@github/copilot-sdk';
import { pathWithin } from '../../../runtime/files.ts';
import { Problem } from '../../../runtime/problem.ts';
import { Secrets } from '../../../secrets/secrets.ts';
import { toolchains } from './toolchains.ts';
import { gitFolderOf } from './workspace-config.ts';

export interface SandboxPolicy {
  /** The worktree's top, which is writable. */
  folder: string;
  cwd: string;
  /** Git's folders, the owner's dependencies, and what else the owner lets it read. */
  readonlyPaths: string[];
  /** With none there is no network at all. */
  hosts: string[];
  /** A private folder for temporary files. It is made if it is missing. */
  temp: string;
  /** Existing folders, such as the owner's checkout, that the canary must fail to write. */
  offLimits: string[];
}

const LOOPBACK = /^(localhost|127\.[\d.]+|\[?::1\]?)(:\d+)?$/i;
const PROXY = /^(https?|all)_proxy$/i;
const OURS = /^(TEAMS_PRESENCE_|TEAMS_APP_|MSTEAMS_)/i;
const SECRET_NAME = /(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|_KEY|_PAT|_KEY_COMMAND|PROVIDER_HEADERS)$/i;
/** Among programs, only a script is read for secrets. */
const MAX_SCRIPT_BYTES = 100_000;

/** What a sandboxed agent may read, write and reach. */
export class Confinement {
  /** What the task needs, and must not change. */
  readonly protectedPaths: string[];
  readonly readable: string[];
  /** Files outside the worktree that a grant takes in, and that may hold a secret. */
  readonly #suspects: string[];
  readonly #worktree: Secrets;
  /** Names files from the working folder, as a search does. */
  readonly searched: Secrets;
  /** The worktree's, at the last survey. */
  secretFiles: string[] = [];
  #denied: string[] = [];

  constructor(
    readonly policy: SandboxPolicy,
    ownersFolders: string[],
    private readonly copilotHome: string,
    private readonly secrets: Secrets,
  ) {
    const { folder, readonlyPaths, offLimits } = policy;
    // The worktree's own folder in the repository stays writable unless it is named too.
    const git = [join(folder, '.git'), gitFolderOf(folder) ?? []].flat();
    this.protectedPaths = [...new Set([...readonlyPaths, ...git])].filter(existsSync);
    const { programs, libraries } = toolchains(process.env, [folder, ...offLimits]);
    this.readable = [...this.protectedPaths, ...programs, ...libraries, ...ownersFolders.filter(existsSync)];
    const scripts = programs
      .filter((path) => pathWithin(homedir(), path) !== null && lstatSync(path).isDirectory())
      .flatMap((path) => readdirSync(path).map((name) => join(path, name)))
      .filter((path) => lstatSync(path).size < MAX_SCRIPT_BYTES);
    // A remote's address may have a token in it.
    const configs = this.protectedPaths.map((path) => join(path, 'config')).filter(existsSync);
    this.#suspects = [...scripts, ...configs];
    this.#worktree = new Secrets(folder, {});
    this.searched = policy.cwd === folder ? this.#worktree : new Secrets(policy.cwd, {});
  }

  /** Finds the secret files as they are now. Their values are masked too, in case a copy of one is shown. */
  async survey(): Promise<void> {
    const [{ secret }] = await Promise.all([this.#worktree.survey(), this.secrets.refresh()]);
    const denied: string[] = [];
    for (const path of [...secret.map((name) => resolve(this.policy.folder, name)), ...this.#suspects]) {
      // Denying what is not there would make a folder of that name. A link's target is in the survey by itself.
      if (!lstatSync(path, { throwIfNoEntry: false })?.isFile() || !(await this.isSecret(path))) continue;
      denied.push(path);
      await this.secrets.holdsSecret(pathWithin(this.policy.folder, path) ?? path, await readFile(path, 'utf8'));
    }
    this.secretFiles = secret;
    this.#denied = denied;
  }

  isSecret(path: string): Promise<boolean> {
    return this.#worktree.isSecretFile(resolve(this.policy.cwd, path));
  }

  /** Whether the policy covers a path, wherever its links lead. */
  allows(access: 'read' | 'write', given: string, sessionId: string): boolean {
    const path = realPath(resolve(this.policy.cwd, given));
    const isIn = (folders: string[]): boolean => folders.some((folder) => pathWithin(realPath(folder), path) !== null);
    const { folder, temp } = this.policy;
    const session = join(this.copilotHome, 'session-state', sessionId);
    const writable = [folder, temp, join(session, 'plan.md'), join(session, 'files')];
    if (access === 'read') return isIn([...writable, ...this.readable]);
    return isIn(writable) && !isIn(this.protectedPaths.filter((one) => pathWithin(one, folder) === null));
  }

  sandboxConfig(alsoDenied: string[]): SessionConfig['sandboxConfig'] {
    const { folder, temp, hosts } = this.policy;
    // An empty list of hosts would allow them all. Windows reaches the filtering proxy only as a local address.
    const allowLocalNetwork = process.platform === 'win32' || hosts.some((host) => LOOPBACK.test(host));
    const network = hosts.length
      ? { allowOutbound: true, allowLocalNetwork, allowedHosts: hosts }
      : { allowOutbound: false, allowLocalNetwork: false };
    // Copilot grants its logs unasked, and they are of other sessions too, the owner's among them.
    const logs = realPath(join(this.copilotHome, 'logs'));
    const deniedPaths = [...this.#denied, logs, ...alsoDenied].filter(existsSync);
    // A denial is by path, so moving a folder would free its secret files. One that is granted by name cannot be moved.
    const above = (path: string): string[] =>
      pathWithin(folder, dirname(path)) ? [dirname(path), ...above(dirname(path))] : [];
    const pinned = new Set(deniedPaths.flatMap(above));
    return {
      enabled: true,
      allowBypass: false,
      // With it, registry tokens would be readable and shared caches writable.
      allowDevToolAccess: false,
      addCurrentWorkingDirectory: false,
      auth: { git: false, gh: false },
      userPolicy: {
        filesystem: { readwritePaths: [folder, temp, ...pinned], readonlyPaths: this.readable, deniedPaths },
        network,
      },
    };
  }
}

/** Of a file that is yet to be made, too. */
const realPath = (path: string): string =>
  existsSync(path) || dirname(path) === path
    ? realpathSync.native(path)
    : join(realPath(dirname(path)), basename(path));

/** Without these Copilot would use other folders. A folder's name is no secret, even if it is also somebody's password. */
const PLACES = /^(PATH|HOME|USERPROFILE|COPILOT_HOME|COPILOT_SKILLS_DIRS)$/i;

/**
 * Copilot's environment with no secret in it. Its --secret-env-vars is not enough: a command can read the whole
 * environment of bubblewrap, in /proc/1. So the session is given its keys in its configuration.
 */
export function withoutSecrets(env: NodeJS.ProcessEnv, secrets: Secrets): NodeJS.ProcessEnv {
  const variables = Object.entries(env);
  // Copilot needs this one, and takes it in no other way.
  const [proxy] = variables.find(([name, value = '']) => PROXY.test(name) && value.includes('@')) ?? [];
  if (proxy) {
    const hint = 'Use a local proxy that signs in for you, such as Px or Cntlm, so that the address needs no password.';
    throw new Problem(`A command in the sandbox could read the password in ${proxy}.`, hint);
  }
  return Object.fromEntries(
    variables.filter(
      ([name, value = '']) =>
        PLACES.test(name) || (!OURS.test(name) && !SECRET_NAME.test(name) && secrets.mask(value) === value),
    ),
  );
}
