import { readFileSync } from 'node:fs';
import { show } from './reading.ts';
import { tasksIn } from './record.ts';

export const FILE_CHECKS = [
  [1, 'file not taken in', notTakenIn],
  [3, 'file not once and whole', notOnceAndWhole],
];

/** The thread may be told that a file did not pass, but only where it cannot or where something went wrong. */
const isExcused = (record, from, to) => record.fileTroubles.some((at) => from <= at && at <= to);
const handedTo = ({ text }, name) => text.split('\n').filter((line) => /^> \S*\//.test(line) && line.endsWith(name));

export const filesSeen = (record) => ({
  'files posted': record.posts.filter(({ carried }) => carried.length).length,
  [record.isBot ? 'files that a bot cannot take' : 'files taken in']: record.filesIn.filter(({ name }) =>
    record.runsOf(tasksIn(name)[0]).some(({ prompts }) => record.isBot || handedTo(prompts[0], name).length),
  ).length,
});

function* notOnceAndWhole(record) {
  const taken = new Set(record.toolCalls.filter(({ isError }) => !isError).map(({ args }) => args.path));
  for (const { name, content } of record.filesOut) {
    const message = record.messageOf(tasksIn(name)[0]);
    const posts = record.postsIn(message.thread).filter(({ kind, body }) => kind === 'notice' && body.includes(name));
    // Each `retry` is another instruction.
    const runs = new Set(record.promptsOf(message.task).map(({ run }) => run)).size;
    const least = Number(taken.has(`out/${name}`) && !message.threadDeleted);
    if (posts.length < least || posts.length > runs) yield `${posts.length} posts of ${name}, for ${show(message)}`;

    for (const post of posts) {
      const cannot = record.isBot && !name.endsWith('.png');
      const code = /^📎 \S+\n(.*\n)I could not attach it as a file/s.exec(post.body)?.[1];
      if (code && code !== content.toString()) yield `${show(post)} does not show ${name} as it is`;
      if (post.body.includes('I could not attach') && (cannot || isExcused(record, message.at, post.at))) continue;
      if (post.carried.length !== 1 || !post.carried[0].equals(content)) yield `${show(post)} does not carry ${name}`;
    }
  }
}

/** Each run gets the instruction's file once, with all its bytes. */
function* notTakenIn(record) {
  for (const { name, content } of record.filesIn) {
    const message = record.messageOf(tasksIn(name)[0]);
    const told = record
      .postsIn(message.thread)
      .some(({ body }) => /I could not read/.test(body) && body.includes(name));
    for (const { prompts } of record.runsOf(message.task)) {
      const paths = handedTo(prompts[0], name).map((line) => line.slice(2));
      const cannot = record.isBot || isExcused(record, message.at, prompts[0].at);
      if (!paths.length && cannot && (told || message.threadDeleted)) continue;
      if (paths.length !== 1 || !readFileSync(paths[0]).equals(content)) yield `${name}, of ${show(message)}`;
    }
  }
}
