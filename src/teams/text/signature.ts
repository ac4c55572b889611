import { createHash } from 'node:crypto';
import type { PostKind, Signature } from '../post.ts';
import { escapeHtml } from './escape.ts';

const LETTERS: Record<PostKind, string> = {
  acknowledgment: 'k',
  answer: 'a',
  failure: 'f',
  reply: 'r',
  request: 'q',
  notice: 'n',
};
const KINDS = new Map(Object.entries(LETTERS).map(([kind, letter]) => [letter, kind as PostKind]));
const SIGNATURE = /^🤖\ufe0f? (.+) · AI agent · ([a-z])\.([a-z0-9]+)(?:\.([a-z0-9]+))?$/u;

/** Eight lower-case letters and digits that stand for `value`. */
export function digest(value: string): string {
  const number = createHash('sha256').update(value).digest().readBigUInt64BE();
  return number.toString(36).padStart(8, '0').slice(-8);
}

export function signatureText({ name, kind, key, about }: Signature): string {
  return `🤖 ${name.replace(/\s+/g, ' ')} · AI agent · ${LETTERS[kind]}.${key}${about ? `.${about}` : ''}`;
}

/** All of it is visible text, because Teams drops comments and attributes that it does not know. */
export function signatureHtml(signature: Signature): string {
  return `<p><span style="font-size:x-small;color:#808080">${escapeHtml(signatureText(signature))}</span></p>`;
}

export function parseSignature(line: string): Signature | null {
  const [, name, letter = '', key, about = null] = SIGNATURE.exec(line.trim()) ?? [];
  const kind = KINDS.get(letter);
  return name && kind && key ? { name, kind, key, about } : null;
}
