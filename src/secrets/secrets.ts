import { realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { textHoldsSecret } from './content.ts';
import { SecretFiles } from './files.ts';
import { Masker } from './masker.ts';
import { type FoundSecret, namedSecrets, shapedSecrets } from './values.ts';
import { Watcher } from './watcher.ts';

/** Paths from the project, with forward slashes. */
interface Survey {
  /** Sorted. Includes the data files that are too large to have been read. */
  secret: string[];
  open: string[];
}

/** Knows which of a project's files and which values are secret. A value once seen stays masked. */
export class Secrets {
  readonly #masker = new Masker();
  readonly #learn = (finding: FoundSecret): void => this.#masker.learn(finding);
  readonly #files: SecretFiles;
  readonly #hasProject: boolean;
  #watcher: Watcher | undefined;

  /** Knows the environment's secrets, and has read no file yet. */
  constructor(root: string | null, env: NodeJS.ProcessEnv) {
    this.#hasProject = root !== null;
    this.#files = new SecretFiles(realpathSync.native(root ?? '.'), this.#learn);
    for (const [name, value = ''] of Object.entries(env)) {
      shapedSecrets(value, 'environment').forEach(this.#learn);
      namedSecrets(name, value.trim(), 'environment').forEach(this.#learn);
    }
  }

  /** For a short command. Resolves once the project has been searched. */
  static async scanned(root: string | null, env: NodeJS.ProcessEnv): Promise<Secrets> {
    const secrets = new Secrets(root, env);
    await secrets.refresh();
    return secrets;
  }

  /** For a long-lived process. Searches the project in the background, and follows its changes until `stop`. */
  static watching(root: string | null, env: NodeJS.ProcessEnv, stop: AbortSignal): Secrets {
    const secrets = new Secrets(root, env);
    if (root !== null) secrets.#watcher = new Watcher(secrets.#files, stop);
    return secrets;
  }

  /** Resolves once `mask` knows what the project's files hold now. While watching, this takes no walk. */
  async refresh(): Promise<void> {
    if (this.#hasProject) await (this.#watcher?.caughtUp() ?? this.#files.walk(this.#files.root, {}));
  }

  /** Whether a file, in the project or not, holds a secret right now. Follows links. False for a folder. */
  isSecretFile(path: string): Promise<boolean> {
    return this.#files.isSecret(path);
  }

  /** Whether a text, as the content of a file at this path in the project, holds a secret. If so, it is masked from now on. */
  holdsSecret(name: string, text: string): Promise<boolean> {
    return textHoldsSecret(name, text, this.#learn);
  }

  /** Walks the project, or a folder of it, and tells its files apart as they are right now. */
  async survey(folder = '.'): Promise<Survey> {
    const [secret, open] = [new Set<string>(), [] as string[]];
    await this.#files.walk(resolve(this.#files.root, folder), {
      file: (name, isSecret) => (isSecret ? secret.add(name) : open.push(name)),
    });
    return { secret: [...secret].sort(), open: open.filter((name) => !secret.has(name)) };
  }

  mask(text: string): string {
    return this.#masker.mask(text);
  }

  /** Whether a text holds a secret that is more than a stock value. */
  isIn(text: string): boolean {
    return this.#masker.finds(text);
  }
}
