import { createHmac, generateKeyPairSync } from 'node:crypto';
import { createRequire } from 'node:module';
import { ServiceTokenValidator } from '@microsoft/teams.apps/dist/middleware/auth/service-token-validator.js';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { messageActivity } from '../../src/simulator/bot/activities.ts';
import { createBotWorld } from './world.ts';

// The SDK's own settings for the public cloud, of which only the key server is replaced.
const fromSdk = createRequire(createRequire(import.meta.url).resolve('@microsoft/teams.apps'));
const { PUBLIC } = fromSdk('@microsoft/teams.api');

let world;
let activity;
let sdk;

beforeAll(async () => {
  world = await createBotWorld({ speed: 1, graph: false });
  const { bot, sim } = world;
  activity = messageActivity(bot.sender, sim.say('Good morning'), sim.people.owner);
  const quiet = { child: () => quiet, debug() {}, error() {} };
  const cloud = { ...PUBLIC, openIdMetadataUrl: `${bot.url}/v1/.well-known/openidconfiguration` };
  sdk = new ServiceTokenValidator(bot.app.appId, sim.tenantId, undefined, quiet, cloud);
  await world.start();
});
afterAll(() => world.close());

const seconds = (offset) => Math.floor(Date.now() / 1000) + offset;
const sign = (forgery = {}) => world.bot.authority.sign(activity.serviceUrl, forgery);
const claiming = (claims) => sign({ claims });
const unsigned = (alg) => sign({ header: { alg } }).replace(/\.[^.]*$/, '');

async function verdicts(token, body = activity) {
  const { status } = await world.bot.deliver(body, `Bearer ${token}`);
  const theirs = await sdk.check(`Bearer ${token}`, body).then(
    () => 200,
    () => 401,
  );
  return { ours: status, theirs };
}

test.each([
  ['a good token', 200, () => sign()],
  ['one that expired within the skew', 200, () => claiming({ nbf: seconds(-3600), exp: seconds(-120) })],
  ['one that starts within the skew', 200, () => claiming({ nbf: seconds(120) })],
  ['a service URL in capitals', 200, () => claiming({ serviceurl: activity.serviceUrl.toUpperCase() })],
  ['a service URL without its slash', 200, () => claiming({ serviceurl: activity.serviceUrl.slice(0, -1) })],
  ['several audiences', 200, () => claiming({ aud: ['other', world.bot.app.appId] })],
  ['an expired token', 401, () => claiming({ nbf: seconds(-3600), exp: seconds(-400) })],
  ['one that is not valid yet', 401, () => claiming({ nbf: seconds(600) })],
  ['another audience', 401, () => claiming({ aud: 'another-bot' })],
  ['no audience', 401, () => claiming({ aud: undefined })],
  ['another issuer', 401, () => claiming({ iss: 'https://api.botframework.example' })],
  ['no issuer', 401, () => claiming({ iss: undefined })],
  ['another service URL', 401, () => claiming({ serviceurl: `${world.bot.url}/emea/` })],
  ['no service URL', 401, () => claiming({ serviceurl: undefined })],
  ['another key', 401, () => sign({ key: generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey })],
  ['an unknown key id', 401, () => sign({ header: { kid: 'unknown' } })],
  ['no key id', 401, () => sign({ header: { kid: undefined } })],
  ['changed claims', 401, () => claiming({ extra: 1 }).replace(/[^.]*$/, sign().split('.')[2])],
  ['no signature', 401, () => `${unsigned('none')}.`],
  [
    'an HMAC',
    401,
    () => ((text) => `${text}.${createHmac('sha256', 'k').update(text).digest('base64url')}`)(unsigned('HS256')),
  ],
  ['text that is no token', 401, () => 'hello'],
])("we and Microsoft's SDK agree on %s", async (_what, status, token) => {
  expect(await verdicts(token())).toEqual({ ours: status, theirs: status });
});

test.each([
  ['a token that never expires', () => [claiming({ exp: undefined })]],
  ["an audience meant for the app's API", () => [claiming({ aud: `api://${world.bot.app.appId}` })]],
  ['a key that is not endorsed for Teams', () => [sign({ header: { kid: 'webchat' } })]],
  ['an activity from Web Chat', () => [sign(), { ...activity, channelId: 'webchat' }]],
  ['another tenant', () => [sign(), { ...activity, conversation: { ...activity.conversation, tenantId: 'other' } }]],
  ['no tenant', () => [sign(), { ...activity, channelData: {}, conversation: { id: activity.conversation.id } }]],
  ['no service URL in the body', () => [sign(), { ...activity, serviceUrl: undefined }]],
])('we are stricter than the SDK about %s', async (_what, request) => {
  expect(await verdicts(...request())).toEqual({ ours: 401, theirs: 200 });
});
