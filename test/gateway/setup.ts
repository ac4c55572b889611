import { onTestFinished } from 'vitest';
import { setUp } from '../support/setup.ts';
import { readIfThere, until } from '../support/world.ts';
import { APP_SCOPES, connectTo } from './client.ts';

export const SECRET = 'correct-horse-battery';

/** A world with no config file, in which the gateway is live and may write to Ravi, Dana and the channel. */
export async function gatewayWorld({ az = false, env = {}, ...options } = {}) {
  const world = await setUp({ config: null, ...options });
  const { sim } = world;
  const { colleague: ravi, owner } = sim.people;
  if (!az) sim.az.scopes = APP_SCOPES;
  const link = `https://teams.microsoft.com/l/channel/${encodeURIComponent(sim.channel.channelId)}/General?groupId=${sim.channel.teamId}`;
  const chat = sim.chatWith(ravi);
  Object.assign(world.env, {
    MSTEAMS_ALLOWED_USER_IDS: `${ravi.id},${owner.id}`,
    MSTEAMS_ALLOWED_CHANNEL_IDS: link,
    MSTEAMS_NOTIFICATION_DRY_RUN: 'False',
    MSTEAMS_INBOUND_SHARED_SECRET: SECRET,
    SERVER_PORT: '0',
    ...env,
  });

  return Object.assign(world, {
    ravi,
    link,
    chat,
    reply: (html, more = {}) => sim.say(html, { chat, from: ravi, ...more }),
    posted: (words) => until(() => sim.posts.find(({ text }) => text.includes(words))),
    /** The post that holds these words, and its code. */
    asked(words) {
      const post = sim.posts.find(({ text }) => text.includes(words));
      return { post, code: (post.edits[0] ?? post.html).match(/\b([A-Z]\d[A-Z]\d)<\/code>/)[1] };
    },
    auditText: () => readIfThere(world.path('data', 'audit.log')),
    audit: () => world.auditText().split('\n').filter(Boolean).map(JSON.parse),

    async connect(moreEnv) {
      const server = await connectTo(world, moreEnv);
      onTestFinished(server.close);
      const to = { target_user_id: ravi.id };
      const note = {
        target_type: 'user',
        target_id: ravi.id,
        title: 'Build',
        message: 'It is green.',
        severity: 'info',
      };
      return Object.assign(server, {
        notify: (more) => server.call('send_notification', { ...note, ...more }),
        ask: (question, more) => server.call('ask_user', { ...to, question, ...more }),
        reply: ({ request_id, target_user_id }, wait_seconds = 0, more = {}) =>
          server.call('get_user_reply', { request_id, target_user_id, wait_seconds, ...more }),
        request: (title, more) =>
          server.call('request_approval', { ...to, title, description: 'As planned.', ...more }),
        decision: ({ approval_id }, wait_seconds = 0) => server.call('get_approval', { approval_id, wait_seconds }),
      });
    },

    async serve(moreEnv) {
      const { output } = world.spawn(['--http'], { env: moreEnv });
      const [url] = await until(
        () => output.stdout.match(/http:\S+/),
        () => output.stderr,
      );
      const send = (body, headers = { 'X-MSTEAMS-MCP-SECRET': SECRET }) =>
        fetch(`${url}/api/messages`, {
          method: 'POST',
          headers,
          body: typeof body === 'string' ? body : JSON.stringify(body),
        });
      return { url, output, send, post: async (body) => (await send(body)).json() };
    },
  });
}

/** Repeats a look-up, as an agent does, until its request is no longer pending. */
export const settled = (lookUp) =>
  until(async () => {
    const result = await lookUp();
    return result.state !== 'pending' && result;
  });
