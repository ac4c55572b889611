import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { retryPolicy } from '../../outbox/retry-policy.ts';
import { MAX_PART_BYTES } from '../../outbox/rows.ts';
import { figure } from '../../runtime/words.ts';
import { asTeamsError, failedAs, TeamsError } from '../../teams/errors.ts';
import type { Message } from '../../teams/message.ts';
import { type Block, text } from '../../teams/post.ts';
import { readBody } from '../../teams/text/read.ts';
import { renderBlocks } from '../../teams/text/render.ts';
import { digest } from '../../teams/text/signature.ts';
import { iconAt } from '../bot-package.ts';
import { failed, ok, type Probe, type Sent, type Trial, unthrottled, warning } from './trial.ts';

const markdown = (source: string): Block => ({ type: 'markdown', text: source });

const PARAGRAPHS = markdown('An empty line should follow this paragraph.\n\nThis is the next one.');
const FORMATS = {
  lists: markdown('1. One\n2. Two'),
  links: markdown('[A link](https://example.com/?a=1&b=2)'),
  tables: markdown('| Left | Right |\n| - | - |\n| 1 | 2 |'),
  code: { type: 'code', text: 'if a < b:\n    echo "a  &  b"' },
} satisfies Record<string, Block>;

const shows = (message: Message, block: Block): boolean =>
  message.text.includes(readBody(renderBlocks([block]), 'html').text);

/** Undefined if Teams says no. Any other failure tells nothing, and is thrown. */
async function unlessRefused<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => {
    if (!failedAs(error, 'forbidden', 'refused', 'too-big')) throw error;
    return undefined;
  });
}

/** As the courier sends a file. Undefined if Teams refuses it. */
async function attach(trial: Trial, name: string, content: Buffer): Promise<Sent | undefined> {
  const { address } = await trial.plainReply();
  const file = { key: digest(randomUUID()), name, size: content.length };
  const placed = await unlessRefused(unthrottled(() => trial.subject.teams.sender.place(address, file, content)));
  if (!placed) return undefined;
  const part = trial.part({ blocks: [text('An attachment.')], file: { ...file, placed } });
  const picture = placed.as === 'picture' ? { type: placed.type, base64: content.toString('base64') } : undefined;
  return unlessRefused(trial.reply({ ...part, picture }));
}

export const paragraphs: Probe = async (trial) =>
  shows(await trial.readBack(await trial.reply(trial.part({ blocks: [PARAGRAPHS] }))), PARAGRAPHS)
    ? ok('kept', 'Teams keeps the empty line between two paragraphs. The test thread shows how that looks.')
    : warning('joined', 'Teams drops the empty line between two paragraphs, so long answers are harder to read.');

export const formatting: Probe = async (trial) => {
  const message = await trial.readBack(await trial.reply(trial.part({ blocks: Object.values(FORMATS) })));
  const changed = Object.entries(FORMATS).flatMap(([name, block]) => (shows(message, block) ? [] : name));
  if (!changed.length) return ok('kept', 'Lists, links, tables and code come back as they were posted.');
  const risk = changed.includes('code') ? ' A command that you approve may not be shown exactly.' : '';
  return warning('changed', `Teams changes ${changed.join(' and ')}. See the test thread.${risk}`);
};

export const cards: Probe = async (trial) => {
  // A closed request has no buttons, and calls nobody.
  const request = { type: 'approval', code: 'TEST', outcome: 'There is nothing to approve.' } as const;
  const sent = await trial.reply(trial.part({ blocks: [text('A card.')], request }));
  return (await trial.readBack(sent)).signature
    ? ok('readable', 'The bot can read its own cards, so a request is not posted twice.')
    : warning('unreadable', 'The bot cannot read its own cards. After a network fault a request may appear twice.');
};

export const images: Probe = async (trial) => {
  const sent = await attach(trial, 'doctor.png', readFileSync(iconAt('color.png')));
  if (!sent) return warning('refused', 'Teams refuses a picture, so the agent cannot show one.');
  const [src] = (await trial.readBack(sent)).images;
  if (!src) return warning('dropped', 'A posted picture does not come back. See whether the test thread shows it.');
  return (await unlessRefused(unthrottled(() => trial.subject.teams.source.image(src))))
    ? ok('both-ways', 'The agent can post a picture, and see one that is in a thread.')
    : warning('out-only', 'The agent can post a picture, but cannot see one that is in a thread.');
};

export const files: Probe = async (trial) => {
  const content = Buffer.from('Written by teams-presence doctor --live. You can delete this file.\n');
  const sent = await attach(trial, 'doctor.txt', content);
  if (!sent)
    return warning('refused', 'The agent cannot attach files other than pictures. It needs Files.ReadWrite.All.');
  const [file] = (await trial.readBack(sent)).files ?? [];
  const read = file && (await unlessRefused(unthrottled(() => trial.subject.teams.source.file(file, sent.address))));
  return read?.equals(content)
    ? ok('both-ways', 'The agent can attach a file, and read one that is attached.')
    : warning('out-only', 'The agent can attach a file, but cannot read one that is attached. Paste the text instead.');
};

/** Posts the largest part that the daemon would, and shrinks it as the daemon would. */
export const size: Probe = async (trial) => {
  const { address } = await trial.plainReply();
  const blocks = [text('This post is as long as one of mine can be. '.repeat(MAX_PART_BYTES / 40))];
  for (let bytes = MAX_PART_BYTES; ; ) {
    const part = trial.part({ blocks }, bytes);
    const about = `about ${figure(Math.round(bytes / 2000) * 1000)} characters`;
    const sent = await trial.reply(part).catch(asTeamsError);
    if (sent instanceof TeamsError) {
      if (!failedAs(sent, 'too-big', 'refused')) throw sent;
      const draft = { address, post: part.post, signer: null, about: null, failFast: true, addedAt: Date.now() };
      const retry = retryPolicy(sent, draft, bytes);
      if (retry.action !== 'shrink') return failed('refused', `Teams refuses even ${about}, so a long answer is lost.`);
      bytes = retry.maxBytes;
      continue;
    }
    // Where edits are refused it stays long, which the probe for edits reports.
    const tidy = (): Promise<unknown> => trial.edit(sent, 'A very long post stood here.').catch(asTeamsError);
    const message = await trial.readBack(sent).finally(tidy);
    if (!message.text.includes(readBody(part.html, 'html').text)) {
      return failed('cut', `Teams cuts a post of ${about} short without saying so, so a long answer loses text.`);
    }
    return bytes === MAX_PART_BYTES
      ? ok('full', `A post of ${about} arrives whole. Longer answers come in parts.`)
      : ok('smaller', `Teams refuses our longest posts, but takes ${about}. The daemon splits answers to fit.`);
  }
};
