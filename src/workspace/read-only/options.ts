import assert from 'node:assert';
import type { Argument } from '../shell.ts';

export interface Parsed {
  /** In order, with `''` as the value of one that takes none. */
  options: [name: string, value: string][];
  operands: Argument[];
  /** How many operands came before `--`, or null if there was none. */
  beforeDashes: number | null;
  has(...names: string[]): boolean;
  valuesOf(...names: string[]): string[];
}

/**
 * Reads arguments as getopt does, and throws at an option that is not listed. In the list, `-e=` takes a value, `-n#`
 * takes a number, `--color?` may have a value attached, and `-#` stands for a count such as `-20`.
 */
export function parseOptions(args: Argument[], listed: string): Parsed {
  const kinds = new Map(listed.split(/\s+/).map((one) => [one.replace(/[=#?]$/, ''), /[=#?]$/.exec(one)?.[0] ?? '']));
  const options: Parsed['options'] = [];
  const operands: Argument[] = [];
  const rest = [...args];
  let beforeDashes: number | null = null;

  function take(name: string, attached: string | undefined): void {
    const kind = kinds.get(name);
    assert(kind !== undefined && (kind !== '' || attached === undefined), `${name} is not listed`);
    const next = attached === undefined && (kind === '=' || kind === '#') ? rest.shift() : null;
    // Git looks for `--` before it reads any option, and some of its options take a value only if it is attached.
    assert(next === null || (next && !next.isGlob && !next.value.startsWith('-')), `${name} has no plain value`);
    const value = attached ?? next?.value ?? '';
    assert(kind !== '#' || /^[+-]?\d+$/.test(value), `${name} takes a number`);
    options.push([name, value]);
  }

  function takeLetters(letters: string): void {
    const name = `-${letters[0]}`;
    const isFlag = kinds.get(name) === '';
    take(name, isFlag ? undefined : letters.slice(1) || undefined);
    if (isFlag && letters.length > 1) takeLetters(letters.slice(1));
  }

  for (let arg = rest.shift(); arg; arg = rest.shift()) {
    const { value } = arg;
    const [, long, attached] = /^(--[^=]+)(?:=(.*))?$/s.exec(value) ?? [];
    if (beforeDashes !== null || !value.startsWith('-')) operands.push(arg);
    else if (value === '--') beforeDashes = operands.length;
    else if (long) take(long, attached);
    else if (/^-\d+$/.test(value) && kinds.has('-')) options.push(['-#', value.slice(1)]);
    else takeLetters(value.slice(1));
  }
  const valuesOf = (...names: string[]): string[] =>
    options.flatMap(([name, value]) => (names.includes(name) ? value : []));
  return { options, operands, beforeDashes, valuesOf, has: (...names) => valuesOf(...names).length > 0 };
}

export const textsOf = (args: Argument[]): string[] => args.map(({ value }) => value);

/** A search's files. Unless an option gave the pattern it is the first operand, which a glob would leave in doubt. */
export function afterPattern({ operands, has }: Parsed): Argument[] {
  if (has('-e', '--regexp', '--files')) return operands;
  assert(operands[0] && !operands[0].isGlob, 'no plain pattern');
  return operands.slice(1);
}
