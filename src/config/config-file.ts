import { existsSync, readFileSync } from 'node:fs';
import { applyEdits, modify, printParseErrorCode, visit } from 'jsonc-parser';
import { codeOf, explain, Problem } from '../runtime/problem.ts';
import { CONFIG_FILE } from './project.ts';

/** A key's path, and its new value. Undefined removes the key. */
export type Change = [path: string[], value: unknown];

const OURS = ['federationName', 'copilotCommand', 'teamsConfig'];
const NOT_UTF8 = [`${CONFIG_FILE} is not UTF-8 (Windows PowerShell writes UTF-16).`, 'Save it as UTF-8.'] as const;

export function readConfigText(path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA') throw new Problem(...NOT_UTF8);
    throw new Problem(`${CONFIG_FILE} cannot be read: ${explain(error)}.`);
  }
}

/** The text that setup starts from. A file that was only just created counts as none. */
export function editableConfigText(path: string): string {
  const text = existsSync(path) ? readConfigText(path) : '';
  return text.trim() ? text : '{}\n';
}

/** Strict JSON, since the federation reads the same file. A fault is named with its line. */
export function parseConfigText(text: string): Record<string, unknown> {
  if (text.includes('\0')) throw new Problem(...NOT_UTF8);
  if (!text.trim()) throw new Problem(`${CONFIG_FILE} is empty.`);
  const refuse = (line: number, column: number, cause: string): never => {
    throw new Problem(`${CONFIG_FILE}, line ${line + 1}, column ${column + 1}: ${cause}.`);
  };
  const objects: Set<string>[] = [];
  visit(
    text,
    {
      onObjectBegin: () => void objects.push(new Set()),
      onObjectEnd: () => void objects.pop(),
      onObjectProperty(key, _offset, _length, line, column, pathOf) {
        // JSON would take the last one in silence, and that may be the looser `allow`.
        const ours = OURS.includes(String(pathOf()[0] ?? key));
        if (ours && objects.at(-1)?.has(key)) refuse(line, column, `${key} is set twice`);
        objects.at(-1)?.add(key);
      },
      onError: (code, offset, _length, line, column) =>
        refuse(line, column, causeOf(printParseErrorCode(code), text.slice(0, offset), text.slice(offset))),
    },
    { disallowComments: true },
  );
  const json = JSON.parse(text);
  if (json?.constructor === Object) return json;
  throw new Problem(`${CONFIG_FILE} must hold one JSON object, in { and }.`);
}

/** The text with these changes, and the rest as it was written. */
export function editConfigText(text: string, changes: Change[]): string {
  const indent = text.match(/^[ \t]+(?=")/m)?.[0] ?? '  ';
  const formattingOptions = { insertSpaces: !indent.includes('\t'), tabSize: indent.length };
  return changes.reduce((edited, [path, value]) => {
    return applyEdits(edited, modify(edited, path, value, { formattingOptions }));
  }, text);
}

function causeOf(code: string, before: string, token: string): string {
  if (/^(<{7}|={7})/.test(token)) return 'a merge conflict is not resolved';
  if (code === 'InvalidCommentToken' || token.startsWith('#')) return 'JSON has no comments';
  if (/^(InvalidEscapeCharacter|InvalidUnicode)$/.test(code)) return 'write each backslash twice, or use / in paths';
  if (/^['‘’“”„]/.test(token)) return 'JSON takes only straight double quotes';
  if (/^[\p{Z}\p{Cf}]/u.test(token)) return 'there is an invisible character, such as a non-breaking space';
  if (/^[}\]]/.test(token) && /,\s*$/.test(before)) return 'the comma before this bracket must go';
  if (code === 'InvalidSymbol') return 'this is not JSON, in which keys and text need double quotes';
  return `this is not JSON (${code.replace(/\B[A-Z]/g, ' $&').toLowerCase()})`;
}
