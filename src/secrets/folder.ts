import { resolve } from 'node:path';
import { Secrets } from './secrets.ts';

/** The secret files of a folder beside the project, such as a worktree. The project's `Secrets` masks what they hold. */
export class FolderSecrets extends Secrets {
  constructor(
    private readonly folder: string,
    private readonly project: Secrets,
  ) {
    super(folder, {});
  }

  override async refresh(): Promise<void> {
    const [{ secret }] = await Promise.all([this.survey(), this.project.refresh()]);
    // Judging a file teaches its values.
    for (const name of secret) await this.project.isSecretFile(resolve(this.folder, name));
  }

  override async isSecretFile(path: string): Promise<boolean> {
    return (await this.project.isSecretFile(resolve(this.folder, path))) || super.isSecretFile(path);
  }

  override holdsSecret(name: string, text: string): Promise<boolean> {
    return this.project.holdsSecret(name, text);
  }

  override mask(text: string): string {
    return this.project.mask(text);
  }
}
