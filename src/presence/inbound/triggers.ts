import type { Config } from '../../config/config.ts';
import { HOUR } from '../../runtime/time.ts';
import type { Message, Person } from '../../teams/message.ts';
import { text } from '../../teams/post.ts';
import { type ApplyParts, isFirstToday } from './apply.ts';
import { inputFrom } from './commands.ts';
import { writtenAt } from './cursors.ts';

type Trigger = Config['triggers'][number];

/** A trigger that an alert has set off. With `whyNot`, its job is only kept for `retry`. */
export interface Match {
  trigger: Trigger;
  whyNot?: string;
}

const MAX_AN_HOUR = 5;
const STORM =
  `🌩️ I have looked into ${MAX_AN_HOUR} alerts within an hour, which is my limit, so I leave out this one and any others beyond it. ` +
  'Mention me under one to have it looked into. I say this once a day.';

const plain = (words: string): string =>
  words
    .normalize()
    .replace(/[\s*`]+/g, ' ')
    .trim()
    .toLowerCase();

/** The first trigger that a message sets off. Only an app's post in a channel can, and a presence does not count as one. */
export function triggerFor(triggers: Trigger[], message: Message): Trigger | undefined {
  const { app, author, signature, address, subject, quotes } = message;
  if (!app || author || signature || address.kind !== 'channel') return undefined;
  const shown = plain([subject, message.text, ...quotes.map((quote) => quote.text)].join(' '));
  return triggers.find(
    ({ from, contains }) => plain(from) === plain(app.name ?? '') && shown.includes(plain(contains)),
  );
}

/** Runs a trigger's instruction in the alert's thread. The alert itself is only ever quotation. */
export function setOff(parts: ApplyParts, { trigger, whyNot }: Match, alert: Message, owner: Person | string): void {
  const { config, queue, outbox, store } = parts;
  const { id, createdAt, address, app, subject, images, unreadable } = alert;
  const askedAt = writtenAt(alert);
  const say = (words: string): void =>
    void outbox.add(address, { kind: 'reply', blocks: [text(words)] }, { about: id });
  // Nobody waits for an answer to an old alert.
  if (queue.staleness({ askedAt })) return;
  const isStorm = queue.jobs.countTriggered(address, askedAt - HOUR) >= MAX_AN_HOUR;
  if (isStorm || typeof owner === 'string') {
    if (isFirstToday(store, alert, isStorm ? 'storm' : 'no owner')) say(isStorm ? STORM : `❌ ${owner}`);
    return;
  }
  const quotes = [{ messageId: null, author: `${app?.name} (an app)`, text: alert.text }, ...alert.quotes];
  const input = inputFrom(trigger.instruction, config.name, outbox);
  queue.submit(
    {
      origin: { type: 'trigger', message: { id, createdAt } },
      asker: owner,
      address,
      input: { ...input, subject, images, quotes, unreadable },
      askedAt,
    },
    whyNot,
  );
}
