import type { Secrets } from '../secrets/secrets.ts';
import type { Difference, HostRepository } from './host-repository.ts';

/** No more than this is read of one file, or at once. */
const MAX_BYTES = 16_000_000;

/** A file's text before and after a change: empty where there is no file, null where it is too large to read. */
export interface Contents {
  path: string;
  before: string | null;
  after: string | null;
  binary: boolean;
}

/** Reads many files with each git process, as a change can have thousands. */
export async function* contentsOf(repository: HostRepository, differences: Difference[]): AsyncGenerator<Contents> {
  const idsOf = (some: Difference[]): string[] =>
    some.flatMap((one) => [one.before?.id ?? [], one.after?.id ?? []].flat());
  const asLines = (ids: string[]): string => ids.map((id) => `${id}\n`).join('');
  const listed = await repository.git(['cat-file', '--batch-check'], asLines(idsOf(differences)));
  const sizes = new Map(Array.from(listed.matchAll(/^(\w+) blob (\d+)/gm), (row) => [row[1], Number(row[2])]));
  const sizeOf = (id: string): number => sizes.get(id) ?? Infinity;

  for (let next = 0; next < differences.length; ) {
    const start = next;
    for (let bytes = 0; next < differences.length && bytes < MAX_BYTES; next++) {
      for (const id of idsOf(differences.slice(next, next + 1))) bytes += sizeOf(id);
    }
    const batch = differences.slice(start, next);
    const ids = idsOf(batch).filter((id) => sizeOf(id) <= MAX_BYTES);
    const output = await repository.bytes(['cat-file', '--batch'], asLines(ids));
    const texts = new Map<string, string>();
    let position = 0;
    for (const id of ids) {
      const begin = output.indexOf('\n', position) + 1;
      texts.set(id, output.toString('utf8', begin, begin + sizeOf(id)));
      position = begin + sizeOf(id) + 1;
    }
    for (const { path, ...entries } of batch) {
      const sides = [entries.before, entries.after].map((entry) => (entry ? (texts.get(entry.id) ?? null) : ''));
      // Without its zero bytes and byte order mark, UTF-16 can be searched like other text.
      const [before = null, after = null] = sides.map((text) => text?.replace(/^\uFFFD{2}|\0/g, ''));
      yield { path, before, after, binary: sides.some((text) => text?.includes('\0')) };
    }
  }
}

/** A secret that the base already has does not count, unless its line changes. */
export async function addsSecret({ path, before, after, binary }: Contents, secrets: Secrets): Promise<boolean> {
  if (!after || after === before) return false;
  const holds = await secrets.holdsSecret(path, after);
  if (holds && (!before || binary || !(await secrets.holdsSecret(path, before)))) return true;
  const known = new Set(before?.split(/\r?\n/));
  const added = [path, ...after.split(/\r?\n/).filter((line) => !known.has(line))].join('\n');
  return secrets.mask(added) !== added;
}

/** Whether a diff of it could show a secret that masking its lines one by one would miss. */
export async function isSecretText(path: string, text: string, secrets: Secrets): Promise<boolean> {
  if (text === '') return false;
  return (await secrets.holdsSecret(path, text)) || secrets.mask(text).split('\n').length !== text.split('\n').length;
}
