import { closest } from 'fastest-levenshtein';
import { type ParseOptions, parse, printParseErrorCode, visit } from 'jsonc-parser';
import type * as z from 'zod';
import { Problem } from '../runtime/problem.ts';

/** JSON as people write it, with the comments and last commas that VS Code allows. */
const LENIENT = { allowTrailingComma: true };

/** `name` says, here and below, what an error is about: a file, an option or an answer. */
export function decodeText(name: string, bytes: Uint8Array, encoding = 'utf-8'): string {
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes('\0')) return text;
  } catch {
    // Refused below.
  }
  throw new Problem(`${name} is not UTF-8 (Windows PowerShell writes UTF-16).`, 'Save it as UTF-8.');
}

/** A fault is named with its line. Under the top-level keys in `unique`, so is a key that is set twice. */
export function parseJson(name: string, text: string, options: ParseOptions = LENIENT, unique: string[] = []): unknown {
  if (!text.trim()) throw new Problem(`${name} is empty.`);
  const refuse = (line: number, column: number, cause: string): never => {
    throw new Problem(`${name}, line ${line + 1}, column ${column + 1}: ${cause}.`);
  };
  const objects: Set<string>[] = [];
  visit(
    text,
    {
      onObjectBegin: () => void objects.push(new Set()),
      onObjectEnd: () => void objects.pop(),
      onObjectProperty(key, _offset, _length, line, column, pathOf) {
        const isTwice = objects.at(-1)?.has(key) && unique.includes(String(pathOf()[0] ?? key));
        if (isTwice) refuse(line, column, `${key} is set twice`);
        objects.at(-1)?.add(key);
      },
      onError: (code, offset, _length, line, column) =>
        refuse(line, column, causeOf(printParseErrorCode(code), text.slice(0, offset), text.slice(offset))),
    },
    options,
  );
  // `parse` lets a key called __proto__ bring in others, unseen by the check above, so strict JSON avoids it.
  return options.disallowComments ? JSON.parse(text) : parse(text, [], options);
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

export function checkedAs<Schema extends z.ZodType>(name: string, schema: Schema, value: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(value, { reportInput: true, error: suggestKeys });
  if (!error) return data;
  const faults = error.issues.flatMap(withinUnion).map(({ code, input, path, message }) => {
    if (code === 'unrecognized_keys')
      return message
        .split('\n')
        .map((line) => [...path, line].join('.'))
        .join(' ');
    const fault = input === undefined && code === 'invalid_type' ? 'is missing' : message;
    // Our schemas' messages carry a sentence on. zod's own start one.
    return `${path.join('.') || name}${/^\p{Lu}/u.test(fault) ? ':' : ''} ${fault}.`;
  });
  const isWhole = error.issues.every(({ code, path }) => !path.length && code !== 'unrecognized_keys');
  throw new Problem(isWhole ? `${faults[0]}` : `${name}: ${faults.join(' ')}`);
}

/** Where a value is of the type of just one choice, what is wrong with it as that choice says more. */
function withinUnion(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const isInside = ({ code, path }: z.core.$ZodIssue): boolean => path.length > 0 || code === 'unrecognized_keys';
  const [fitting, ...more] = issue.errors.filter((faults) => faults.every(isInside));
  if (!fitting || more.length) return [issue];
  return fitting.map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] }));
}

/** A line for each key. Within a union its whole path is not yet known. */
function suggestKeys(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== 'unrecognized_keys') return undefined;
  const known = Object.keys((issue.inst as z.ZodObject).shape);
  return issue.keys.map((key) => `${key} is not a setting: did you mean ${closest(key, known)}?`).join('\n');
}
