import { chanceFrom } from './chance.ts';

/** Each call arms one fault of Graph's, the network's or the machine's. */
export function mishapsOf(sim, daemon, seed, tally) {
  const chance = chanceFrom(`${seed} mishaps`);
  const on = (method, fault) => () => sim.fault({ method, ...fault });
  const throttle = (method) => () =>
    sim.fault({ method, retryAfter: 1 + chance.below(15), times: 1 + chance.below(2) });
  // Within the settling time, which is as late as the promise of one post holds.
  const late = (fault) => () => sim.fault({ method: 'POST', lateMs: 1 + chance.below(25_000), ...fault });
  return chance.player(
    {
      'post throttled': [12, throttle('POST')],
      'post stored, then 503': [12, on('POST', { stored: true, status: 503 })],
      'post stored, then reset': [8, on('POST', { stored: true, reset: true })],
      'post stored late, then 504': [10, late({ stored: true, status: 504 })],
      'post shown late': [6, late({})],
      'post lost, 502': [8, on('POST', { status: 502, htmlBody: true })],
      'post lost, reset': [4, on('POST', { reset: true })],
      'post hangs': [1, () => sim.fault({ method: 'POST', hang: true, stored: chance.oneIn(2) })],
      'edit fails': [3, on('PATCH', { stored: true, status: 500 })],
      'read throttled': [10, throttle('GET')],
      'reads fail': [10, on('GET', { status: 503, times: 4 })],
      'thread unreadable': [5, on('GET', { path: /\/replies$/, status: 500, times: 3 })],
      'read reset': [5, on('GET', { reset: true })],
      'read hangs': [1, on('GET', { hang: true })],
      'directory down': [1, on('GET', { path: /\/users|\/me$/, status: 503, times: 3 })],
      'machine asleep': [1, () => daemon.nap(1000 + chance.below(2000))],
      'token expired': [4, () => sim.revokeTokens()],
    },
    tally,
  );
}
