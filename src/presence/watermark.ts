import writeFileAtomic from 'write-file-atomic';
import type { Project } from '../config/project.ts';
import { readIfPresent, tryJson } from '../runtime/files.ts';
import { Problem } from '../runtime/problem.ts';
import type { Mark } from './cursors.ts';

/** The main channel's watermark file. It is read only where the database has no cursor of its own. */
export function readWatermark(project: Project): Mark | null {
  const content = readIfPresent(project.watermark);
  if (content === null) return null;
  const file = tryJson(content) as { lastSeenTimestamp?: string; lastSeenMessageId?: string } | null | undefined;
  const at = Date.parse(file?.lastSeenTimestamp ?? '');
  if (at >= 0) return { at, messageId: file?.lastSeenMessageId ?? '' };
  throw new Problem(
    `${project.watermark} is torn or empty, and there is no database to tell which instructions have run.`,
    'Write {"lastSeenTimestamp": "<ISO time>"} in it to carry on from then, or delete it to start from now.',
  );
}

export function writeWatermark(project: Project, { at, messageId }: Mark): Promise<void> {
  const file = { lastSeenTimestamp: new Date(at).toISOString(), lastSeenMessageId: messageId };
  return writeFileAtomic(project.watermark, `${JSON.stringify(file, null, 2)}\n`);
}
