import type { Step } from './script.ts';
import { FIX, TEST } from './shop.ts';

const NO_AI = '*I am a scripted stand-in, not an AI: this answer was written in advance.*';

const answer = (...paragraphs: string[]): Step => ({ say: [...paragraphs, NO_AI].join('\n\n') });

const STATUS_TABLE = `| Team | State | Working on | Open tasks |
|---|---|---|--:|
| frontend | 🟢 Running | Checkout redesign | 4 |
| backend | 🟢 Running | Rate limits for \`/orders\` | 7 |
| data | 🟡 Waiting | Review of the new schema | 2 |
| docs | 💤 Idle | Nothing | 0 |`;

const SWEEP = ['Read each team’s learnings', 'Group the ones that recur', 'Drop duplicates', 'Write the summary'];
const CACHE = ['Find the slow queries', 'Add a Redis client', 'Cache the list of orders', 'Run the tests'];

/** Works through a plan. The calls are short, because a correction is delivered between two of them. */
function work(tasks: string[]): Step[] {
  const plan = (current: number): Step => ({
    plan: tasks.map((content, index) => {
      const status = index < current ? 'completed' : 'pending';
      return { content, status: index === current ? 'in_progress' : status };
    }),
  });
  const calls = (tool: string): Step[] => Array.from({ length: 4 }, () => ({ tool, ms: 1500 }));
  return [...tasks.flatMap((task, index) => [plan(index), ...calls(task)]), plan(tasks.length)];
}

function report(): string[] {
  return Array.from({ length: 52 }, (_, index) => {
    const week = 52 - index;
    const teams = ['frontend', 'backend', 'data', 'docs'].map((team, n) => {
      const merged = 3 + ((week * (n + 3)) % 11);
      return `- **${team}** merged ${merged} pull requests, closed ${merged + n} tasks and recorded ${n + 2} learnings. Its notes are in \`.squad/${team}/week-${week}.md\`, with the decisions that still need a review.`;
    });
    return `### Week ${week}\n\n${teams.join('\n')}`;
  });
}

const BUG = / cart /;
const CAUSE = '`total()` added each price once, whatever the quantity. It now multiplies the two.';
const FIX_TITLE = 'Multiply each price by its quantity';
const FIXED: Step[] = [FIX, { tool: 'Look for other callers', ms: 1500 }, answer(FIX_TITLE, CAUSE)];
const REVISED = [FIX, TEST, answer(FIX_TITLE, `${CAUSE} A new test orders three mugs.`)];
const NO_TASKS = answer(
  'I would fix this in a task, and put the change up for review. But tasks need git 2.31 or later, and are off here.',
);

const RELEASE = / (release|question) /;

/** The first scene whose keyword the instruction holds is played. */
const SCENES: [RegExp, Step[]][] = [
  [
    / (sweep|learnings) /,
    [
      ...work(SWEEP),
      answer(
        'I read **23 learnings** from four teams. Three of them recur:',
        '1. Retry only calls that are safe to repeat.\n2. Run migrations before the deploy.\n3. Pin the browser in CI.',
      ),
    ],
  ],
  [
    / add a cache /,
    [...work(CACHE), answer('`GET /orders` is now cached in **Redis** for 60 seconds. The tests pass.')],
  ],
  [
    / launch /,
    [
      { ask: 'npx tsx scripts/launch.ts --team frontend' },
      answer('The **frontend** team would be running now. I only pretended to run the command.'),
    ],
  ],
  [
    / upgrade the dependencies /,
    [
      { ask: 'npm update --save' },
      answer('**12 packages** would be up to date now. I only pretended to run the command.'),
    ],
  ],
  [
    / chart the sales /,
    [
      ...['sales.png', 'sales.csv'].map((path) => ({ call: 'attach_file', args: { path } })),
      answer('Sales rose from **120 mugs** in January to **310** in June. The file has the figures for each bar.'),
    ],
  ],
  [/ (fail\w*|deploy) /, [{ tool: 'Deploy to staging', ms: 1500 }, { error: 'The stand-in failed on purpose.' }]],
  [/ (long answer|report) /, [answer('A year of made-up weeks, too long for one Teams message.', ...report())]],
  [
    RELEASE,
    [{ say: `${NO_AI}\n\nThe release notes are drafted. Should they go to **staging** or to **production**?` }],
  ],
  [/ status /, [{ tool: 'Read the teams’ state', ms: 1000 }, answer('Two of four teams are running.', STATUS_TABLE)]],
];

const HINT =
  '*I am a scripted stand-in, not an AI. Try “status of all teams”, “sweep learnings” or “launch the frontend team”.*';

const TASK_HINT =
  '*I am a scripted stand-in, not an AI. I can make only two changes: try “fix the cart” or “add a test”.*';

/** The words of the first line, each between spaces. Code, and whatever is pasted below, picks no scene. */
function wordsOf(instruction: string): string {
  const [line = ''] = instruction.toLowerCase().split('\n');
  return ` ${line.replace(/(`+).*?\1/g, ' ')} `.replace(/[.,:;!?]*\s+/g, ' ');
}

/** Repeats a text as it was typed: from the first line that Markdown could change, it goes in a code block. */
function echo(text: string): string {
  const [first = '', ...more] = text.split('\n');
  const plain = !/[\\`*_~<&[\t]| {2}/.test(first);
  const rest = plain ? more.join('\n') : text;
  const fence = (rest.match(/`+/g) ?? []).reduce((longest, run) => (run < longest ? longest : `${run}\``), '```');
  return `You said:${plain ? ` ${first}` : ''}${rest && `\n\n${fence}\n${rest}\n${fence}`}`;
}

function corrected(correction: string): Step[] {
  const outcome = / (in-)?memory /.test(wordsOf(correction))
    ? [
        'Understood. I took Redis out again, and `GET /orders` is now cached **in memory** for 60 seconds. The tests pass.',
      ]
    : [echo(correction), 'So I dropped my first plan, and finished the work your way.'];
  return [{ tool: 'Change course', ms: 1500 }, answer(...outcome)];
}

function published(reply: string): Step[] {
  const [place] = /(?<!\b(not|never|of) (to )?)\b(staging|production)\b/i.exec(reply) ?? [];
  if (!place) return [answer(echo(reply), 'That is neither staging nor production, so the notes stay a draft.')];
  return [answer(`The release notes would be on **${place.toLowerCase()}** now. I only pretended to publish them.`)];
}

/**
 * `prompt` is all that the daemon sent, which shows a correction or an answer for what it is.
 * After a late approval the instruction comes again, so its scene makes the same call again.
 */
export function sceneFor(instruction: string, prompt = ''): Step[] {
  const preamble = prompt.slice(0, prompt.lastIndexOf(instruction));
  const inTask = /^This is a task\./m.test(preamble);
  if (inTask && / tests? /.test(wordsOf(instruction))) return REVISED;
  if (BUG.test(wordsOf(instruction))) {
    if (inTask) return FIXED;
    return [preamble.includes('start_task') ? { call: 'start_task', args: { instruction } } : NO_TASKS];
  }
  if (!inTask && /^While you worked on/m.test(preamble)) return corrected(instruction);
  const [, earlier = ''] = /asked before:\n> (.*)/.exec(preamble) ?? [];
  const find = (text: string): [RegExp, Step[]] | undefined => SCENES.find(([keyword]) => keyword.test(wordsOf(text)));
  if (find(earlier)?.[0] === RELEASE) return published(instruction);
  return find(instruction)?.[1] ?? [{ say: `${echo(instruction)}\n\n${inTask ? TASK_HINT : HINT}` }];
}
