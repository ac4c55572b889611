import { searchableText } from '../secrets/content.ts';
import type { Secrets } from '../secrets/secrets.ts';
import { asLines, blobsOf } from './git.ts';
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
  const idsOf = ({ before, after }: Difference): string[] => [before, after].flatMap((entry) => entry?.id ?? []);
  const listed = await repository.git(['cat-file', '--batch-check'], asLines(differences.flatMap(idsOf)));
  const sizes = new Map(Array.from(listed.matchAll(/^(\w+) blob (\d+)/gm), (row) => [row[1], Number(row[2])]));
  const sizeOf = (id: string): number => sizes.get(id) ?? Infinity;

  const batches: Difference[][] = [];
  let bytes = Infinity;
  for (const difference of differences) {
    if (bytes >= MAX_BYTES) {
      batches.push([]);
      bytes = 0;
    }
    batches.at(-1)?.push(difference);
    for (const id of idsOf(difference)) bytes += sizeOf(id);
  }

  for (const batch of batches) {
    const ids = batch.flatMap(idsOf).filter((id) => sizeOf(id) <= MAX_BYTES);
    const blobs = blobsOf(await repository.bytes(['cat-file', '--batch'], asLines(ids)));
    const texts = new Map(ids.map((id, index) => [id, blobs[index]]));
    for (const { path, ...entries } of batch) {
      const sides = [entries.before, entries.after].map((entry) => (entry ? (texts.get(entry.id) ?? null) : ''));
      const [before = null, after = null] = sides.map((text) => text && searchableText(text));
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
  return secrets.isIn(added);
}
