import type { Step } from './script.ts';

const NO_AI = '*I am a scripted stand-in, not an AI: this answer was written in advance.*';

const answer = (...paragraphs: string[]): Step => ({ say: [...paragraphs, NO_AI].join('\n\n') });

const STATUS_TABLE = `| Team | State | Working on | Open tasks |
|---|---|---|--:|
| frontend | 🟢 Running | Checkout redesign | 4 |
| backend | 🟢 Running | Rate limits for \`/orders\` | 7 |
| data | 🟡 Waiting | Review of the new schema | 2 |
| docs | 💤 Idle | Nothing | 0 |`;

const SWEEP = ['Read each team’s learnings', 'Group the ones that recur', 'Drop duplicates', 'Write the summary'];

function sweep(): Step[] {
  const plan = (current: number): Step => ({
    plan: SWEEP.map((content, index) => {
      const status = index < current ? 'completed' : 'pending';
      return { content, status: index === current ? 'in_progress' : status };
    }),
  });
  return [
    ...SWEEP.flatMap((tool, index) => [plan(index), { tool, ms: 6000 }]),
    plan(SWEEP.length),
    answer(
      'I read **23 learnings** from four teams. Three of them recur:',
      '1. Retry only calls that are safe to repeat.\n2. Run migrations before the deploy.\n3. Pin the browser in CI.',
    ),
  ];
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

/** The first scene whose keyword the instruction holds is played. */
const SCENES: [RegExp, Step[]][] = [
  [/\b(sweep|learnings)\b/i, sweep()],
  [
    /\blaunch\b/i,
    [
      { ask: 'npx tsx scripts/launch.ts --team frontend' },
      answer('The **frontend** team would be running now. I only pretended to run the command.'),
    ],
  ],
  [/\b(fail\w*|deploy)\b/i, [{ tool: 'Deploy to staging', ms: 1500 }, { error: 'The stand-in failed on purpose.' }]],
  [/\b(long|report)\b/i, [answer('A year of made-up weeks, too long for one Teams message.', ...report())]],
  [
    /\b(release|question)\b/i,
    [{ say: `${NO_AI}\n\nThe release notes are drafted. Should they go to **staging** or to **production**?` }],
  ],
  [
    /\bstatus\b/i,
    [{ tool: 'Read the teams’ state', ms: 1000 }, answer('Two of four teams are running.', STATUS_TABLE)],
  ],
];

const HINT =
  '*I am a scripted stand-in, not an AI. Try “status of all teams”, “sweep learnings” or “launch the frontend team”.*';

export function sceneFor(instruction: string): Step[] {
  const scene = SCENES.find(([keyword]) => keyword.test(instruction));
  return scene?.[1] ?? [{ say: `You said: ${instruction}\n\n${HINT}` }];
}
