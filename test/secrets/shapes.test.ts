import { lintSource } from '@secretlint/core';
import { creator } from '@secretlint/secretlint-rule-preset-recommend';
import { expect, test } from 'vitest';
import { Secrets } from '../../src/secrets/secrets.ts';
import { seededRandom } from '../support/random.ts';

const random = seededRandom(7);
const from = (alphabet) => (length) =>
  Array.from({ length }, () => alphabet[Math.floor(random() * alphabet.length)]).join('');
const any = from('abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789');
const hex = from('0123456789abcdef');

/** For each of secretlint's recommended rules, a text with `§` for the secret, and secrets that the rule reports. */
const SAMPLES = {
  aws: ['aws_secret_access_key = §', any(40)],
  privatekey: ['-----BEGIN RSA PRIVATE KEY-----\n§\n-----END RSA PRIVATE KEY-----', `MIIE${any(200)}`],
  npm: ['§', `npm_${any(36)}`],
  basicauth: ['https://kim:§@git.contoso.com/a', any(14)],
  slack: ['§', ...['b', 'p', 'a'].map((kind) => `xox${kind}-2841-93175-${any(24)}`), `xapp-1-A01-2841-${any(30)}`],
  sendgrid: ['§', `SG.${any(22)}.${any(43)}`],
  shopify: ['§', ...['at', 'ca', 'pa', 'ss'].map((kind) => `shp${kind}_${hex(32)}`)],
  github: ['§', ...[...'pousr'].map((kind) => `gh${kind}_${any(36)}`), `github_pat_${any(22)}_${any(59)}`],
  openai: ['§', `sk-${any(20)}T3BlbkFJ${any(20)}`, `sk-proj-${any(74)}T3BlbkFJ${any(74)}`],
  anthropic: ['§', `sk-ant-api03-${any(93)}AA`],
  linear: ['§', `lin_api_${any(40)}`],
  '1password': ['§', `ops_${Buffer.from(JSON.stringify({ secretKey: any(201) })).toString('base64')}`],
  'database-connection-string': ['postgres://app:§@db.contoso.com:5432/app', any(14)],
};
/** The first finds private keys in JSON and `.p12` files, and the second is no rule for secrets. */
const ELSEWHERE = ['gcp', 'filter-comments'];

test('every rule that secretlint recommends has a sample', () => {
  const rules = creator.rules.map(({ meta }) => meta.id.replace('@secretlint/secretlint-rule-', ''));
  expect(rules.sort()).toEqual([...Object.keys(SAMPLES), ...ELSEWHERE].sort());
});

test.each(Object.entries(SAMPLES))(
  'what secretlint reports as %s is masked, and makes a file secret',
  async (rule, [text, ...values]) => {
    for (const value of values) {
      const content = text.replace('§', value);
      const { messages } = await lintSource({
        source: { content, filePath: 'notes.txt', contentType: 'text' },
        options: { config: { rules: [{ id: creator.meta.id, rule: creator }] } },
      });
      expect(
        messages.map(({ ruleId }) => ruleId),
        content,
      ).toContain(`@secretlint/secretlint-rule-${rule}`);
      expect(new Secrets(null, {}).mask(content)).not.toContain(value.slice(-12));
      expect(await new Secrets(null, {}).holdsSecret('notes.txt', content), content).toBe(true);
    }
  },
);
