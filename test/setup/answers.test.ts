import { expect, test } from 'vitest';
import { peopleFrom } from '../../src/setup/answers.ts';

const ID = '6f1c2a9e-0b7d-4c55-9a3e-1d2f3a4b5c6d';

test.each([
  ['', []],
  [`mailto:Ravi@contoso.example, {${ID.toUpperCase()}}`, ['ravi@contoso.example', ID]],
  ['"Menon, Ravi" <r@contoso.example>, Dana <d@contoso.example>;', ['r@contoso.example', 'd@contoso.example']],
  ["o'neil@contoso.example, Dana <d@contoso.example>", ["o'neil@contoso.example", 'd@contoso.example']],
])('%j names %j', (typed, people) => expect(peopleFrom(typed)).toEqual(people));

test.each([
  'Ravi Menon',
  'ravi@',
  '@ravi',
  'Ravi <ravi>',
  'Ravi; Dana <d@contoso.example>',
  '<d@contoso.example>, Ravi',
])('%j is refused', (typed) => expect(() => peopleFrom(typed)).toThrow('neither a mail address nor'));
