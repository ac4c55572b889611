import { randomBytes } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { getMimeType } from 'hono/utils/mime';
import { z } from 'zod';
import type { Channel, StoredMessage } from './conversation.ts';
import { guid, type Person } from './directory.ts';
import { type Listening, serveOnLoopback } from './loopback.ts';
import { parseMarkup, typedToHtml } from './markup.ts';
import { joinMentions, pickTyped } from './mentions.ts';
import { pageGuard } from './page-guard.ts';
import type { Simulator } from './simulator.ts';

interface PageOptions {
  /** The agent's handle, without the `@`. */
  name: string;
  agentLabel: string;
  /** Whether the agent is the stand-in. */
  scripted: boolean;
  /** Starts the demo afresh, and gives the empty channel in which it now listens. */
  reset(): Promise<Channel>;
}

const FOLDER = new URL('./page/', import.meta.url);
const MAX_CHARACTERS = 20_000;
const TOO_LONG = `A message can hold ${MAX_CHARACTERS.toLocaleString('en')} characters at most.`;
const SIGNATURE = /· AI agent · ([a-z])\.\w+(?:\.(\w+))?$/;

const actor = z.object({ as: z.enum(['owner', 'colleague', 'guest']) });
const typing = actor.extend({
  text: z.string().regex(/\S/, 'Type a message first.').max(MAX_CHARACTERS, TOO_LONG),
  thread: z.string().optional(),
});
const reacting = actor.extend({ emoji: z.enum(['👍', '👎']), on: z.boolean() });

/** Serves a channel of the simulator as a web page. The address holds a secret. */
export async function startPage(sim: Simulator, options: PageOptions): Promise<Listening> {
  const secret = randomBytes(16).toString('hex');
  const app = new Hono()
    .use(pageGuard(secret))
    .use(bodyLimit({ maxSize: MAX_CHARACTERS * 6, onError: (c) => c.text(TOO_LONG, 413) }))
    .get(`/${secret}`, (c) => c.redirect(`/${secret}/`))
    .get(`/${secret}/`, (c) => serveFile(c, 'index.html'))
    .route(`/${secret}`, channelRoutes(sim, options));
  for (const file of await readdir(FOLDER)) app.get(`/${secret}/${file}`, (c) => serveFile(c, file));
  const server = await serveOnLoopback((request) => app.fetch(request));
  return { ...server, url: `${server.url}/${secret}/` };
}

async function serveFile(c: Context, file: string): Promise<Response> {
  const content = await readFile(new URL(file, FOLDER), 'utf8');
  return c.body(content, 200, { 'content-type': getMimeType(file) ?? 'text/plain' });
}

async function read<T>(c: Context, schema: z.ZodType<T>): Promise<T> {
  const parsed = schema.safeParse(await c.req.json().catch(() => null));
  if (!parsed.success) throw new HTTPException(400, { message: parsed.error.issues[0]?.message });
  return parsed.data;
}

/** What a post of the agent's is, by its signature: the letter of its kind, and the message that it is about. */
function meaningOf(
  { text, reactions }: StoredMessage,
  owner: Person,
): { kind?: string; about?: string; awaitsApproval: boolean } {
  const [, kind, about] = SIGNATURE.exec(text) ?? [];
  // The edit that closes a request comes some seconds after the owner's reaction.
  const decided = reactions.some(({ from }) => from === owner);
  return { kind, about, awaitsApproval: kind === 'q' && !decided && /\bapprove [A-Z]\d[A-Z]\d\b/.test(text) };
}

function channelRoutes(sim: Simulator, { reset, ...options }: PageOptions): Hono {
  const { owner, colleague, guest } = sim.people;
  /** Each message as it was typed, for editing. */
  const typed = new Map<string, string>();
  let channel = sim.channel;
  let resetting: Promise<Channel> | undefined;
  let version = 0;
  sim.onChange(() => version++);

  const list = [owner, colleague, guest, { id: guid(options.name), name: options.name }];
  const asSent = (text: string): string => pickTyped(typedToHtml(text), list);

  function find(id: string): StoredMessage {
    const message = sim.messages(channel).find((candidate) => candidate.id === id);
    if (!message || message.deletedAt !== null) throw new HTTPException(404, { message: 'That message is gone.' });
    return message;
  }

  function findOwn(id: string, as: z.infer<typeof actor>['as']): StoredMessage {
    const message = find(id);
    if (message.from === sim.people[as] && !sim.posts.includes(message)) return message;
    throw new HTTPException(403, { message: 'You can change only the messages that you wrote.' });
  }

  function view(message: StoredMessage): object {
    const deleted = message.deletedAt !== null;
    const byAgent = sim.posts.includes(message);
    return {
      id: message.id,
      threadId: message.threadId,
      from: message.from && { id: message.from.id, name: message.from.name },
      byAgent,
      ...(byAgent && meaningOf(message, owner)),
      createdAt: message.createdAt,
      edited: message.editedAt !== null,
      deleted,
      body: deleted ? [] : parseMarkup(joinMentions(message).replace(/<img src="[^"]*\/hostedContents\/[^>]*>/g, '')),
      pictures: sim.picturesIn(message).length,
      files: sim.filesIn(message).map(({ name }) => name),
      text: deleted ? '' : (typed.get(message.id) ?? message.text),
      reactions: message.reactions.map(({ emoji, from }) => ({ emoji, id: from.id, name: from.name })),
    };
  }

  return new Hono()
    .get('/channel', (c) => {
      if (c.req.query('seen') === String(version)) return c.body(null, 204);
      const messages = sim.messages(channel).map(view);
      return c.json({ ...options, version, people: { owner, colleague, guest }, messages });
    })
    .get('/messages/:id/pictures/:index', (c) => {
      const picture = sim.picturesIn(find(c.req.param('id')))[Number(c.req.param('index'))];
      return picture ? c.body(new Uint8Array(picture.bytes), 200, { 'content-type': picture.type }) : c.notFound();
    })
    .get('/messages/:id/files/:index', (c) => {
      const file = sim.filesIn(find(c.req.param('id')))[Number(c.req.param('index'))];
      // Never shown as a page, since one at this address could approve commands.
      const headers = { 'content-type': 'application/octet-stream', 'content-disposition': 'attachment' };
      return file ? c.body(new Uint8Array(file.bytes), 200, headers) : c.notFound();
    })
    .post('/reset', async (c) => {
      resetting ??= reset().finally(() => (resetting = undefined));
      channel = await resetting;
      version++;
      return c.body(null, 204);
    })
    .post('/messages', async (c) => {
      const { as, text, thread } = await read(c, typing);
      const { id } = sim.say(asSent(text), { from: sim.people[as], channel, thread: thread && find(thread) });
      typed.set(id, text);
      return c.body(null, 204);
    })
    .patch('/messages/:id', async (c) => {
      const { as, text } = await read(c, typing);
      const message = findOwn(c.req.param('id'), as);
      typed.set(message.id, text);
      sim.edit(message, asSent(text));
      return c.body(null, 204);
    })
    .delete('/messages/:id', async (c) => {
      sim.remove(findOwn(c.req.param('id'), (await read(c, actor)).as));
      return c.body(null, 204);
    })
    .put('/messages/:id/reaction', async (c) => {
      const { as, emoji, on } = await read(c, reacting);
      sim[on ? 'react' : 'unreact'](find(c.req.param('id')), emoji, sim.people[as]);
      return c.body(null, 204);
    });
}
