import { existsSync, readFileSync } from 'node:fs';
import { copyFile, mkdir, readdir, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

type Compilable = NodeJS.Module & { _compile(source: string, file: string): void };

/**
 * The daemon loads much of its code only when it is first needed, and by then an upgrade may have removed those files.
 * So they are copied into `copy`, which stands in for any that have gone.
 */
export async function keepOwnCode(copy: string): Promise<void> {
  const require = createRequire(import.meta.url);
  const folder = dirname(fileURLToPath(import.meta.url));
  const names = (await readdir(folder)).filter((name) => name.endsWith('.js'));
  await rm(copy, { recursive: true, force: true });
  await mkdir(copy);
  for (const name of names) {
    await copyFile(join(folder, name), join(copy, name));
    // Node remembers this, and so does not look for the file again.
    require.resolve(`./${name}`);
  }
  const load = require.extensions['.js'];
  require.extensions['.js'] = (module, file) =>
    dirname(file) === folder && !existsSync(file)
      ? (module as Compilable)._compile(readFileSync(join(copy, basename(file)), 'utf8'), file)
      : load(module, file);
}
