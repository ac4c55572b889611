import { state } from './server.js';

/**
 * A `hint` stands in its instruction's thread `when` that is working, asking for approval, in review or answered,
 * until someone replies. It offers a `reply` there, or a new `post`.
 */
const FOR_STAND_IN = [
  {
    instruction: 'the cart charges for one mug when I order three',
    effect: 'A fix, put up for review',
    hint: {
      when: 'in review',
      text: 'The owner’s 👍 commits this. Or first have it revised, with a plain reply.',
      reply: 'please add a test',
    },
  },
  { instruction: 'status of all teams', effect: 'A table' },
  { instruction: 'chart the sales', effect: 'A picture and a file' },
  { instruction: 'launch the frontend team', effect: 'Asks for a 👍 first' },
  {
    instruction: 'add a cache to the orders API',
    effect: 'Correct it while it works',
    hint: {
      when: 'working',
      text: 'It is reaching for Redis. Correct it with a plain reply while it works.',
      reply: 'no, keep it in memory',
    },
  },
  {
    instruction: 'upgrade the dependencies',
    effect: 'Keep it waiting, approve later',
    hint: {
      when: 'asking',
      text: 'Leave this request unanswered and ask something else. After 30 seconds this job steps aside for the new one. Then give your 👍, and it carries on.',
      post: 'status of all teams',
    },
  },
  { instruction: 'sweep learnings from all teams', effect: 'Live progress, time to cancel' },
  {
    instruction: 'draft the release notes',
    effect: 'Asks you a question',
    hint: { when: 'answered', text: 'Answer with a plain reply. It needs no mention.', reply: 'staging, please' },
  },
  { instruction: 'write the yearly report', effect: 'A long answer' },
  { instruction: 'deploy to staging', effect: 'A failure' },
];
const FOR_REAL_AGENT = [
  { instruction: 'what does this project do?', effect: 'Reads the project' },
  { instruction: 'show the last three commits', effect: 'Only reads, so needs no 👍' },
  { instruction: 'create an empty file hello.txt', effect: 'Asks for a 👍 first' },
];
const CHAT_COMMANDS = [
  { instruction: 'status', effect: 'What is going on' },
  { instruction: 'help', effect: 'What it knows' },
];

export const mention = (instruction) => `@${state.name} ${instruction}`;

export const suggestions = () => [...(state.scripted ? FOR_STAND_IN : FOR_REAL_AGENT), ...CHAT_COMMANDS];

export const hintFor = (text) => suggestions().find(({ instruction }) => mention(instruction) === text)?.hint;
