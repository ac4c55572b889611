import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { userFolders } from '../../config/project.ts';
import { conversationOf, NOTES_ID } from '../address.ts';
import type { Message } from '../message.ts';

// What `send` puts in the notes has no signature, so a daemon that listens there would take an @name in it for the
// owner's instruction. `send` runs in any folder, so it leaves a mark in the user's own: an empty file, named by a hash.

const MAY_ADDRESS = /[@＠]/;
const folder = (): string => join(userFolders().data, 'drafts');

/** Letters and digits only, as Teams rewrites the rest. */
function markOf(words: string): string {
  const letters = words.normalize().replace(/[^\p{L}\p{N}]/gu, '');
  return join(folder(), createHash('sha256').update(letters).digest('hex'));
}

/** By its text before it is posted, and then by its id, which outlasts an edit. */
export function markDraft(text: string, messageId?: string | null): void {
  if (!MAY_ADDRESS.test(text)) return;
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  writeFileSync(markOf(messageId ?? text), '');
}

export function isDraft({ address, id, text }: Message): boolean {
  if (conversationOf(address) !== NOTES_ID || !MAY_ADDRESS.test(text)) return false;
  return existsSync(markOf(text)) || existsSync(markOf(id));
}
