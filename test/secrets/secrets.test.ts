import { generateKeyPairSync } from 'node:crypto';
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Secrets } from '../../src/secrets/secrets.ts';
import { folderWith, write } from './project.ts';

const KEY = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' });
const filler = (length) => 'a1B2c3D4e5'.repeat(10).slice(0, length);
const withFile = (content, name = '.env') => new Secrets(folderWith({ [name]: content }), {});

describe('secret files', () => {
  test('are found at any depth, and look-alikes are not', () => {
    const secret = {
      '.env': '',
      '.envrc': '',
      '.git-credentials': 'https://dana:pw@git.example',
      '.npmrc': '//registry.example/:_authToken=abcdefgh',
      'a/.ENV.local': '',
      'a/b/prod.env': '',
      'a/id_ed25519': KEY,
      'cert.pfx': '',
      'tls.key': KEY,
    };
    const harmless = {
      '.env.example': 'A=b',
      'a/.env.local.sample': '',
      'a/example.env': '',
      'a/.npmrc': 'save-exact=true\n//registry.example/:_authToken=$' + '{NPM_TOKEN}',
      'a/id_ed25519.pub': 'ssh-ed25519 AAAA',
      'a/.env/pyvenv.cfg': '',
      'ca.pem': '-----BEGIN CERTIFICATE-----',
      'node_modules/x/.env': '',
      '.git/.env': '',
    };
    expect(new Secrets(folderWith({ ...secret, ...harmless }), {}).files).toEqual(Object.keys(secret));
    expect(new Secrets(null, {}).files).toEqual([]);
  });

  test('include a link and what it points to', () => {
    const root = folderWith({ 'values.txt': 'API_KEY=linked-value' });
    symlinkSync('values.txt', join(root, '.env'));
    symlinkSync('.', join(root, 'loop'));
    const secrets = new Secrets(root, {});
    expect(secrets.files).toEqual(['.env', 'values.txt']);
    expect(secrets.mask('linked-value')).toBe('[secret]');
  });

  test('are followed as they come, change and go, and old values stay masked', () => {
    // A minute on, the folders count as settled and are served from the cache.
    vi.setSystemTime(Date.now() + 60_000);
    onTestFinished(() => vi.useRealTimers());
    const root = folderWith({ 'a/b/readme': '', '.env': 'TOKEN=first-value', 'old.env': '' });
    const secrets = new Secrets(root, {});
    // File times tick coarsely, so the changes are made again until a tick has passed.
    return vi.waitFor(() => {
      for (const path of ['old.env', 'a/b/.env']) rmSync(join(root, path), { force: true });
      write(root, { 'a/b/.env': '', '.env': 'TOKEN=second-value' });
      secrets.refresh();
      expect(secrets.files).toEqual(['.env', 'a/b/.env']);
      expect(secrets.mask('first-value second-value')).toBe('[secret] [secret]');
    }, 10_000);
  });
});

describe('masking', () => {
  const line = 'DB_PASSWORD=wörd_of*mouth\r\n';
  test.each([
    ['plain', line],
    ['with a byte order mark', `\ufeff${line}`],
    ['as UTF-16', Buffer.from(`\ufeff${line}`, 'utf16le')],
    ['as big-endian UTF-16', Buffer.from(`\ufeff${line}`, 'utf16le').swap16()],
    ['exported and quoted', 'export DB_PASSWORD = "wörd_of*mouth" # live'],
    ['commented out', `# ${line}`],
    ['overridden', `${line}DB_PASSWORD=another-one`],
    ['inside a URL', 'DATABASE_URL=postgres://app:wörd_of*mouth@db/app'],
  ])('hides a value saved %s', (_, content) => {
    expect(withFile(content).mask('It is wörd_of*mouth.')).toBe('It is [secret].');
  });

  test.each([
    ['.env', 'PASS=abc#def-ghi', 'abc#def-ghi'],
    ['.env', `STRIPE=${filler(16)}`, filler(16)],
    ['.env', `ALERT_WEBHOOK=https://chat.example/hooks/${filler(24)}`, filler(24)],
    ['.env', 'DATABASE_URL=postgres://app:p%40ss-word@db/app', 'p@ss-word'],
    ['.env', 'SQL="Server=db;User Id=sa;Password=open-sesame;"', 'open-sesame'],
    ['.env', 'VAULT_SECRET_ID=open-sesame', 'open-sesame'],
    ['.npmrc', '//registry.example/:_authToken=open-sesame', 'open-sesame'],
    ['.netrc', 'machine git.example login dana password open-sesame', 'open-sesame'],
    ['.git-credentials', 'https://dana:open-sesame@git.example', 'open-sesame'],
  ])('hides the secret in %s: %s', (name, content, value) => {
    expect(withFile(content, name).mask(`(${value})`)).toBe('([secret])');
  });

  test('hides a key, whole, cut short or excerpted', () => {
    const [header, first] = KEY.split('\n');
    const mask = (text) => new Secrets(null, {}).mask(text);
    expect(mask(`a\n${KEY}b`)).toBe('a\n[secret]\nb');
    expect(mask(JSON.stringify(KEY.trim()))).toBe('"[secret]"');
    expect(mask(`${header}\n${first}\nand so on`)).toBe('[secret]\nand so on');
    expect(withFile(KEY, 'tls.pem').mask(first)).toBe('[secret]');
  });

  test('hides a value however it is escaped or encoded', () => {
    const value = 'p@ss_w*rd/+&"é';
    const secrets = new Secrets(null, { SERVICE_TOKEN: value });
    const spellings = [
      value.replace(/[_*]/g, '\\$&'),
      value.replace('&', '&amp;'),
      encodeURIComponent(value),
      Buffer.from(value).toString('base64'),
      JSON.stringify(value).slice(1, -1),
    ];
    for (const spelling of spellings) expect(secrets.mask(`a\\_b ${spelling} c%20d`)).toBe('a\\_b [secret] c%20d');
  });

  test('leaves nothing of values that overlap', () => {
    const secrets = new Secrets(null, {});
    for (const value of ['first-shared', 'shared-second', '']) secrets.remember(value);
    expect(secrets.mask('first-shared-second!')).toBe('[secret]!');
  });

  test.each([
    `ghp_${filler(36)}`,
    `ghp\\_${filler(36)}`,
    `github_pat_${filler(60)}`,
    `eyJ${filler(20)}.eyJ${filler(30)}.${filler(40)}`,
    `AKIA${filler(16).toUpperCase()}`,
    `xoxb-123-${filler(24)}`,
    `sk-ant-api03-${filler(60)}`,
    `sk-${filler(48)}`,
    `npm_${filler(36)}`,
    `abc8Q~${filler(34)}`,
    `AIza${filler(35)}`,
  ])('hides an unknown token by its shape: %s', (token) => {
    expect(new Secrets(null, {}).mask(`Use ${token} here`)).toBe('Use [secret] here');
  });

  test.each([
    'redis://:§@cache:6379',
    'Server=db;Password=§;Encrypt=true',
    'AccountName=a;AccountKey=§;',
    'https://a.example/file?sv=1&sig=§',
    'Authorization: Bearer §',
  ])('hides only the secret in %s', (text) => {
    expect(new Secrets(null, {}).mask(text.replace('§', filler(30)))).toBe(text.replace('§', '[secret]'));
  });

  test('leaves ordinary answers alone', () => {
    const settings = {
      NODE_ENV: 'production',
      PORT: '3000',
      DEBUG: 'true',
      PWD: '/home/dana/app',
      SSH_AUTH_SOCK: '/tmp/ssh-a1B2c3D4e5F6/agent.1',
      GOOGLE_APPLICATION_CREDENTIALS: 'C:\\keys\\app.json',
      TOKEN_URL: 'https://login.example/oauth2/token',
      MAX_TOKENS: '4096',
      DB_PASSWORD: 'postgres',
      GIT_AUTHOR_NAME: 'Dana Doe',
      GITHUB_SHA: '3f2a9c1d4e5b6a7f8091a2b3c4d5e6f708192a3b',
      TENANT_ID: '3f2a9c1d-4e5b-6a7f-8091-a2b3c4d5e6f7',
      MODEL: 'gpt-4o-mini-2024-07-18',
      AUTH_ENABLED: 'false',
      AUTH_TENANT: 'contoso',
      TOKEN_EXPIRES_IN: '3600',
      SORT_KEY: 'created_at',
    };
    const file = Object.entries(settings).map((pair) => pair.join('='));
    const answer = [
      ...file,
      'connect(user=name, password=password); a task-list-with-a-rather-long-name-in-it',
      'postgres://user:<password>@host and http://localhost:3000/@scope',
      'The file starts with -----BEGIN PRIVATE KEY----- and is not committed.',
    ].join('\n');
    expect(new Secrets(folderWith({ '.env': file.join('\n') }), settings).mask(answer)).toBe(answer);
  });
});
