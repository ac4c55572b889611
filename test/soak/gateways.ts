import { setTimeout as sleep } from 'node:timers/promises';
import { connectTo } from '../gateway/client.ts';

const CALLS_EACH = 3;
/** How long an agent waits for an answer, and a person before they tell a bot again. */
const PATIENCE_REAL_MS = 90_000;
const REPEAT_REAL_MS = 3000;
const DAY_SECONDS = 86_400;

/** Agents that each start a gateway beside the daemon, two at a time, and the people whom they ask. */
export function gatewaysIn(world) {
  const { sim, bot, channels, members, later, tally } = world;
  const chance = world.chance('gateways');
  const people = members.slice(1);
  const calls = new Map();
  const agents = new Set();
  const env = {
    MSTEAMS_ALLOWED_USER_IDS: people.map(({ id }) => id).join(),
    MSTEAMS_ALLOWED_CHANNEL_IDS: channels.map(({ channelId }) => channelId).join(),
    MSTEAMS_NOTIFICATION_DRY_RUN: 'false',
    MSTEAMS_MAX_MESSAGES_PER_HOUR: '1000',
  };
  let closed = false;

  const notice = (target_type, target_id, title) => [
    'send_notification',
    { target_type, target_id, title, message: 'It is green.', severity: 'info' },
  ];
  const asking = (tool, { id }, args) => [tool, { target_user_id: id, expires_in_seconds: DAY_SECONDS, ...args }];
  const toolFor = chance.player(
    {
      'gateway notifies a channel': [1, (name) => notice('channel', chance.pick(channels).channelId, name)],
      'gateway notifies a person': [1, (name, person) => notice('user', person.id, name)],
      'gateway asks': [3, (name, person) => asking('ask_user', person, { question: `Which one for ${name}?` })],
      'gateway requests approval': [
        2,
        (title, person) => asking('request_approval', person, { title, description: 'As planned.' }),
      ],
    },
    tally,
  );

  /** On the fast clock a sign-in often takes too long. The agent then makes another call, as it is told to. */
  async function make(server, tries = 10) {
    const call = { name: `call${calls.size + 1}`, person: chance.pick(people) };
    const [tool, args] = toolFor(call.name, call.person);
    calls.set(call.name, Object.assign(call, { inChat: args.target_type !== 'channel' }));
    call.result = await server.call(tool, args).catch((error) => {
      if (!server.killed) throw error;
    });
    const failed = call.result?.status === 'error' && tries > 1 && !server.killed;
    return failed ? sleep(1000).then(() => make(server, tries - 1)) : call;
  }

  async function awaitAnswer(server, call) {
    const { request_id, approval_id, target_user_id, state } = call.result ?? {};
    const [tool, key] = request_id
      ? ['get_user_reply', { request_id, target_user_id }]
      : ['get_approval', { approval_id }];
    const end = performance.now() + PATIENCE_REAL_MS;
    while ((call.outcome?.state ?? state) === 'pending' && performance.now() < end && !closed) {
      call.outcome = await server.call(tool, { ...key, wait_seconds: 50 });
    }
  }

  /** One in three loses its gateway in the middle of its calls, and gets its answers from the next. */
  async function work() {
    let server = await connectTo(world, env);
    try {
      const making = Promise.all(Array.from({ length: CALLS_EACH }, () => make(server)));
      if (chance.oneIn(3)) {
        await Promise.race([making.catch(String), sleep(chance.below(2000))]);
        world.count('kill of a gateway');
        await Object.assign(server, { killed: true }).kill();
        server = await connectTo(world, env);
      }
      await Promise.all((await making).map((call) => awaitAnswer(server, call)));
    } finally {
      await server.close();
    }
  }

  /** What is written to a bot while it is down is lost, so they repeat it until the card shows their answer. */
  function answer(call, post, code) {
    const words = `${call.name.replace('call', 'number ')} it is`;
    const options = post.html.includes('🔐')
      ? [
          [`approve ${code}`, { state: 'approved', words: null }],
          [`reject ${code} ${words}`, { state: 'rejected', words }],
        ]
      : [[`${code} ${words}`, { state: 'answered', words }]];
    const [html, said] = chance.pick(options);
    call.said = said;
    if (!bot) return sim.say(html, { chat: post.conversation.place.chatId, from: call.person });
    bot.tell(html, call.person);
    const repeat = setInterval(() => {
      if (post.edits.length || closed || !agents.size) clearInterval(repeat);
      else bot.tell(html, call.person);
    }, REPEAT_REAL_MS);
  }

  const errors = [];
  return {
    errors,

    begin() {
      for (let n = 0; n < 2; n++) {
        const agent = work().catch((error) => errors.push(`A gateway failed: ${error.message}`));
        agents.add(agent);
        agent.then(() => agents.delete(agent));
      }
    },

    read(post) {
      const call = calls.get(/\bcall\d+\b/.exec(post.html)?.[0]);
      const code = call && /(?:approve|start with) ([A-Z]\d[A-Z]\d)\b/.exec(post.text)?.[1];
      if (code)
        later(Math.max(0, post.visibleAt - world.now()) + chance.below(300_000), () => answer(call, post, code));
    },

    act: () => agents.size > 0,

    witnessed: () => ({ gatewayCalls: [...calls.values()] }),

    close() {
      closed = true;
      return Promise.all(agents);
    },
  };
}
