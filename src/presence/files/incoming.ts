import { existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, utimesSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { explain } from '../../runtime/problem.ts';
import { DAY } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { type Address, addressKey } from '../../teams/address.ts';
import { plainName } from '../../teams/attachment.ts';
import type { SharedFile } from '../../teams/message.ts';
import type { Source } from '../../teams/teams.ts';
import { digest } from '../../teams/text/signature.ts';

const MAX_FILES = 5;
const KEEP_MS = 7 * DAY;

/** Where the files of one thread or chat are kept. Outside every workspace, so that no test or build picks one up. */
export const filesFolder = (state: string, address: Address): string =>
  join(state, 'files', digest(addressKey(address)));

/** Makes the folder, and keeps it from the next sweep. Gives its real path. */
export function openFilesFolder(state: string, address: Address): string {
  const folder = filesFolder(state, address);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  utimesSync(folder, new Date(), new Date());
  return realpathSync.native(folder);
}

/** Downloads the first few. Each of the others is named in `unreadable`, with the reason and what to do. */
export async function download(
  source: Pick<Source, 'file'>,
  state: string,
  address: Address,
  shared: SharedFile[],
): Promise<{ paths: string[]; unreadable: string[] }> {
  const [paths, unreadable]: [string[], string[]] = [[], []];
  const distinct = shared.filter(({ url }, index) => shared.findIndex((one) => one.url === url) === index);
  for (const [index, file] of distinct.entries()) {
    const note = (why: string): unknown => unreadable.push(`${shorten(file.name, 100)} (${why.replace(/\.$/, '')})`);
    if (index >= MAX_FILES) {
      note(`I take ${MAX_FILES} files at a time. Send it in another message`);
      continue;
    }
    try {
      const content = await source.file(file, address);
      // Our prefix keeps two files of one name apart, and any from being AGENTS.md, a dotfile or a device.
      const path = join(openFilesFolder(state, address), `${digest(file.url)}-${plainName(file.name)}`);
      // An earlier turn may know this path, so a full disk or a kill must not cut its copy short.
      await writeFileAtomic(path, content, { mode: 0o600 });
      paths.push(path);
    } catch (error) {
      note(explain(error));
    }
  }
  return { paths, unreadable };
}

/** Removes what is a week old. */
export async function sweepFiles(state: string): Promise<void> {
  const top = join(state, 'files');
  if (!existsSync(top)) return;
  for (const folder of readdirSync(top).map((name) => join(top, name))) {
    const isOld = (path: string): boolean => Date.now() - lstatSync(path).mtimeMs > KEEP_MS;
    // A chat's folder may never grow old, but its files do.
    const old = isOld(folder) ? [folder] : readdirSync(folder).map((name) => join(folder, name));
    for (const path of old.filter(isOld)) await rm(path, { recursive: true, force: true });
  }
}
