import { constants, open, realpath, stat } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { isText } from '../../outbox/files.ts';
import { pathWithin } from '../../runtime/files.ts';
import { codeOf, Problem } from '../../runtime/problem.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import { plainName } from '../../teams/attachment.ts';
import { MAX_FILE_MB } from '../../teams/files.ts';

/** Git's history may hold any secret, and the daemon's log speaks of other conversations. */
const CLOSED = /(?:^|\/)(?:\.git(?:\/|$)|\.squad\/presence)/i;

/** A file of the workspace as it may leave the machine. Throws a Problem that tells the model why it may not. */
export async function readOutgoing(
  folder: string,
  given: string,
  secrets: Secrets,
): Promise<{ name: string; content: Buffer; masked: boolean }> {
  const path = resolve(folder, given);
  const { real, content } = await readInside(folder, path);
  const secret = new Problem(`${given} holds a secret, so it cannot be attached.`);
  if ((await secrets.isSecretFile(path)) || (await secrets.isSecretFile(real))) throw secret;
  await secrets.refresh();
  const name = plainName(secrets.mask(basename(path)));
  // Without its zero bytes, UTF-16 can be searched like other text.
  const text = isText(content) ? content.toString() : content.toString('latin1').replaceAll('\0', '');
  const safe = secrets.mask(text);
  if (safe === text) return { name, content, masked: false };
  // A mask would corrupt any other kind of file.
  if (!isText(content)) throw secret;
  return { name, content: Buffer.from(safe), masked: true };
}

async function readInside(folder: string, path: string): Promise<{ real: string; content: Buffer }> {
  const root = await realpath(folder);
  const outside = new Problem('Only a file in your working directory can be attached, and no link that leads out.');
  if (pathWithin(folder, path) === null && pathWithin(root, path) === null) throw outside;
  // Opening a pipe would otherwise wait for a writer.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: unknown) => {
    throw new Problem(`${path} cannot be opened (${codeOf(error)}).`);
  });
  try {
    // What is judged is the file that is open, since a running command may swap its path for a link.
    const real = await realpath(process.platform === 'linux' ? `/proc/self/fd/${file.fd}` : path);
    const [opened, named] = await Promise.all([file.stat(), stat(real)]);
    const inner = pathWithin(root, real);
    if (inner === null || opened.ino !== named.ino) throw outside;
    if (CLOSED.test(inner)) throw new Problem("Git's own files and the bridge's cannot be attached.");
    if (!opened.isFile()) throw new Problem(`${path} is not a file.`);
    if (!opened.size) throw new Problem(`${path} is empty.`);
    if (opened.size > MAX_FILE_MB << 20) throw new Problem(`${path} is over the limit of ${MAX_FILE_MB} MB.`);
    return { real, content: await file.readFile() };
  } finally {
    await file.close();
  }
}
