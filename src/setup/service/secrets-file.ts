import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { parse } from 'dotenv';
import { userFolders } from '../../config/user-folders.ts';
import { Problem } from '../../runtime/problem.ts';

export const secretsFile = (): string => join(userFolders().config, 'service.env');

/** The variables that the user keeps for every service, in UTF-8 or in the UTF-16 that Windows PowerShell writes. */
export function readSecretsFile(): Record<string, string> {
  const path = secretsFile();
  return existsSync(path) ? parseVariables(legacyHookDecode(readFileSync(path)), path) : {};
}

/** dotenv skips what it cannot read. Here such a line is refused, by its number alone, as it may hold a secret. */
function parseVariables(text: string, path: string): Record<string, string> {
  if (/[\0\ufffd]/.test(text)) throw new Problem(`${path} is not UTF-8.`, 'Save it as UTF-8.');
  const variables = parse(text);
  const continuations = Object.values(variables).flatMap((value) => value.split('\n').slice(1));
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const continues = continuations.some((part) => [line, line.replace(/["'`]\s*(#.*)?$/, '')].includes(part));
    const fault = continues ? undefined : faultIn(line.trim(), variables);
    if (fault) throw new Problem(`${path}, line ${index + 1}: ${fault}.`);
  }
  return variables;
}

function faultIn(line: string, variables: Record<string, string>): string | undefined {
  if (!line || line.startsWith('#')) return undefined;
  const [, name, value = ''] = line.match(/^(?:export\s+)?([\w.-]+)\s*=\s*(.*)/) ?? [];
  if (!name) return 'this is not NAME=value';
  if (/^[‘“„]/.test(value)) return 'quotes must be straight';
  if (/^["'`]/.test(value)) return variables[name]?.startsWith(value.charAt(0)) ? 'the quote is not closed' : undefined;
  return /^\S*\S#/.test(value) ? 'a value with # in it needs quotes' : undefined;
}
