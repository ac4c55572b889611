import { expect, test } from 'vitest';
import { plainText } from '../../src/simulator/html.ts';
import { sceneFor } from '../../src/simulator/stand-in/repertoire.ts';
import { renderBlocks } from '../../src/teams/text/render.ts';

const play = (instruction, paragraph = '') =>
  sceneFor(instruction, `You are artemis.\n\n${paragraph}\n\nInstruction from Dana Whitfield:\n${instruction}`);
const said = (steps) => plainText(renderBlocks([{ type: 'markdown', text: steps.at(-1).say }]));

const STEERED = 'While you worked on this, Dana replied.';
const ASKED = 'This is the thread in which you were asked before:\n> draft the release notes';

test.each([
  'def __init__(self):\n    a*b*c',
  'see\n```\nList<Long> report = launch();\n```',
  'why does `deploy` hold a List<Long>?',
  'long total = fail();',
  '**a** _b_ ~~c~~ [d](https://e.example) &amp; \\* x  y',
  'two lists\n# one\n- a\n1. b\n---\n````',
])('%j plays no scene, and is echoed as typed', (typed) => {
  expect(said(play(typed))).toContain(typed);
});

test.each([
  ['deploy them to staging please', 'on staging now'],
  ['Production.', 'on production now'],
  ['not to production, staging', 'on staging now'],
  ['production instead of staging', 'on production now'],
  ['deploy them wherever', 'stay a draft'],
])('the release question is answered by %j', (reply, outcome) => {
  expect(said(play(reply, ASKED))).toContain(outcome);
});

test.each([
  ['no, keep it in memory', 'cached in memory'],
  ['wait, do not deploy it', 'You said: wait, do not deploy it'],
])('the correction %j is followed, and starts no other scene', (correction, outcome) => {
  expect(said(play(correction, STEERED))).toContain(outcome);
});

test('the scene to correct works for 20 s or more, in calls short enough to be steered between', () => {
  const calls = play('@artemis add a cache to the orders API').flatMap(({ ms }) => ms ?? []);
  expect(calls.reduce((sum, ms) => sum + ms)).toBeGreaterThanOrEqual(20_000);
  expect(Math.max(...calls)).toBeLessThanOrEqual(2000);
});

test('after a late approval the same call is made again', () => {
  const instruction = '@artemis upgrade the dependencies';
  const calls = [play(instruction), play(instruction, 'Your request was approved.')].map(([first]) => first.ask);
  expect(calls).toEqual(['npm update --save', 'npm update --save']);
});
