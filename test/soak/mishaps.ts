import { spawnSync } from 'node:child_process';

const HOUR = 3_600_000;

function ofGraphPosts({ sim }, chance) {
  const on = (method, fault) => () => sim.fault({ method, ...fault });
  // Within the settling time, which is as late as the promise of one post holds.
  const late = (fault) => () => sim.fault({ method: 'POST', lateMs: 1 + chance.below(25_000), ...fault });
  return {
    'post throttled': [12, () => sim.fault({ method: 'POST', ...throttling(chance) })],
    'post stored, then 503': [12, on('POST', { stored: true, status: 503 })],
    'post stored, then reset': [8, on('POST', { stored: true, reset: true })],
    'post stored late, then 504': [10, late({ stored: true, status: 504 })],
    'post shown late': [6, late({})],
    'post lost, 502': [8, on('POST', { status: 502, htmlBody: true })],
    'post lost, reset': [4, on('POST', { reset: true })],
    'post hangs': [1, () => sim.fault({ method: 'POST', hang: true, stored: chance.oneIn(2) })],
    'edit fails': [3, on('PATCH', { stored: true, status: 500 })],
    'directory down': [1, on('GET', { path: /\/users|\/me$/, status: 503, times: 3 })],
  };
}

function ofBot({ bot, later }, chance) {
  const onPost = (fault) => bot.faults.add({ method: 'POST', path: /\/conversations/, ...fault });
  const { sockets } = bot;
  function cutTunnel() {
    const { endpoint } = bot;
    if (!endpoint) return;
    bot.endpoint = '';
    later(chance.below(120_000), () => {
      if (bot.endpoint === '') bot.endpoint = endpoint;
    });
  }
  const link = sockets.enabled
    ? {
        'socket dropped': [3, () => sockets.end(undefined, sockets.ready(sockets.home))],
        'socket cut in silence': [2, () => sockets.ready(sockets.home).map(({ peer }) => (peer.cut = true))],
      }
    : { 'tunnel down': [2, cutTunnel] };
  return {
    ...link,
    'post throttled': [12, () => onPost(throttling(chance))],
    'post stored, then 503': [25, () => onPost({ stored: true, status: 503 })],
    'post lost, 502': [12, () => onPost({ status: 502, htmlBody: true })],
    'post hangs': [1, () => onPost({ hang: true, stored: chance.oneIn(2) })],
    'edit fails': [3, () => bot.faults.add({ method: 'PUT', stored: true, status: 500 })],
    'directory down': [1, () => bot.faults.add({ method: 'GET', path: /members/, status: 503, times: 3 })],
    "bot's token expired": [2, () => bot.authority.revokeTokens()],
  };
}

function outages(world, daemon, chance) {
  const { sim, bot } = world;
  // What the owner wants kept is named, as they would.
  const clean = ['clean', '-qfdx', ...['federate.config.json', '.env', 'out', 'changes'].flatMap((one) => ['-e', one])];
  const weight = world.mix.length === 1 ? 12 : 2;
  function notFound() {
    if (chance.oneIn(2)) sim.fault({ path: /\/teams\//, status: 404, times: 1 + chance.below(8) });
    // A bot takes three as proof.
    else (bot?.faults ?? sim.graph.faults).add({ path: /\/(replies|activities)/, status: 404, times: 1 });
  }
  return {
    // It fails if a file goes away under it.
    'git clean -fdx': [weight, () => spawnSync('git', clean, { cwd: world.root, env: world.env })],
    'disk full': [weight, () => daemon.fillDisk(300 + chance.below(1200))],
    'passing 404': [2 * weight, notFound],
    'clock set': [weight, () => world.setClock(chance.pick([0, 1, -1, 1 / 6, -1 / 6, 26, -26]) * HOUR)],
  };
}

const throttling = (chance) => ({ retryAfter: 1 + chance.below(15), times: 1 + chance.below(2) });

/** Each call arms one fault of Teams', the network's or the machine's. */
export function mishapsOf(world, daemon) {
  const { sim, bot, mix } = world;
  const chance = world.chance('mishaps');
  const onRead = (fault) => () => sim.fault({ method: 'GET', ...fault });
  const upload = { 'upload stored, then 503': [2, () => sim.fault({ method: 'PUT', stored: true, status: 503 })] };
  return chance.player(
    {
      ...(bot ? ofBot : ofGraphPosts)(world, chance),
      ...(mix.includes('outages') && outages(world, daemon, chance)),
      ...(mix.includes('files') && !bot && upload),
      'read throttled': [10, () => sim.fault({ method: 'GET', ...throttling(chance) })],
      'reads fail': [10, onRead({ status: 503, times: 4 })],
      'thread unreadable': [5, onRead({ path: /\/replies$/, status: 500, times: 3 })],
      'read reset': [5, onRead({ reset: true })],
      'read hangs': [1, onRead({ hang: true })],
      'machine asleep': [1, () => daemon.nap(1000 + chance.below(2000))],
      'token expired': [4, () => sim.revokeTokens()],
    },
    world.tally,
  );
}
