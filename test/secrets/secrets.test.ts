import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Secrets } from '../../src/secrets/secrets.ts';
import { folderWith, HARMLESS_FILES, PASSWORD, SECRET_FILES, write } from './project.ts';

const KEY = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' });
const filler = (length) => 'a1B2c3D4e5'.repeat(10).slice(0, length);
const withFile = (content, name = '.env') => Secrets.scanned(folderWith({ [name]: content }), {});

const secretFilesOf = async (root) => (await new Secrets(root, {}).survey()).secret;

describe('secret files', () => {
  test.each(SECRET_FILES)('$name is one, and its value is masked', async ({ name, content, value }) => {
    const root = folderWith({ [name]: content });
    expect((await Secrets.scanned(root, {})).mask(`It is ${value}.`)).toBe('It is [secret].');
    expect(await secretFilesOf(root)).toEqual([name]);
    expect(await new Secrets(null, {}).holdsSecret(name, content)).toBe(true);
  });

  test.each([
    ['a/id_ed25519', KEY],
    ['cert.pfx', ''],
    ['.env', 'UNHEARD_OF=Maple-Kettle-71'],
    ['app.yaml', 'password: sunshine'],
    ['app.yaml', 'passphrase: correct horse battery staple'],
    ['.env.example', 'API_KEY=Maple-Kettle-71'],
    ['application.yml', `password: $\{db.password:${PASSWORD}}`],
    ['compose.yaml', `  POSTGRES_PASSWORD: $\{DB_PASSWORD:-${PASSWORD}}`],
    ['build.gradle', `    storePassword "${PASSWORD}"`],
    ['main.bicep', `adminPassword: '${PASSWORD}'`],
    ['config/database.php', `'password' => '${PASSWORD}',`],
    ['shop/settings/production.py', `"PASSWORD": "${PASSWORD}",`],
    ['knexfile.js', `password: '${PASSWORD}',`],
    ['appsettings.json', '{"Password": "(k9!Tz4#qLm2"}'],
    ['appsettings.json', '{"Password": "[k9!Tz4#qLm2"}'],
    ['remote.ini', `url = https://${filler(52)}@dev.azure.com/contoso/Shop`],
  ])('%s is one: %s', async (name, content) => {
    expect(await secretFilesOf(folderWith({ [name]: content }))).toEqual([name]);
  });

  test.each([
    [
      'package.json',
      '{"scripts": {"generate:secret": "node scripts/keygen.js", "reset-password": "ruby bin/reset.rb"}}',
    ],
    ['main.bicep', '  administratorLoginPassword: sqlAdminPassword'],
    ['main.tf', '  password = each.value.password'],
    ['build.gradle.kts', 'storePassword = releaseStorePassword'],
    ['values.yaml', 'tlsSecret: shop-tls-cert'],
    ['compose.yaml', `A: $\{DB_PASSWORD:?set it}\nB: $\{DB_PASSWORD:-postgres}\nC: $\{secret:db-login}`],
    ['run.sh', `echo $\{API_TOKEN:0:10}`],
    ['remote.ini', 'url = https://contoso365dev@dev.azure.com/contoso365dev/Shop/_git/Shop'],
    ['remote.ini', 'url = https://johnsmith1985@bitbucket.org/contoso/shop.git'],
  ])('%s is none: %s', async (name, content) => {
    expect(await secretFilesOf(folderWith({ [name]: content }))).toEqual([]);
  });

  test('are not those that only speak of secrets, nor any of this repository', async () => {
    expect(await secretFilesOf(folderWith({ ...HARMLESS_FILES, 'a/.env/pyvenv.cfg': '' }))).toEqual([]);
    const tracked = execFileSync('git', ['ls-files'], { encoding: 'utf8' }).split('\n');
    expect((await secretFilesOf('.')).filter((name) => tracked.includes(name))).toEqual([]);
  });

  test('include a link and what it points to', async () => {
    const root = folderWith({ 'values.md': 'API_KEY=linked-value' });
    symlinkSync('values.md', join(root, '.env'));
    symlinkSync('.', join(root, 'loop'));
    const secrets = await Secrets.scanned(root, {});
    expect((await secrets.survey()).secret).toEqual(['.env', 'values.md']);
    expect(await secrets.isSecretFile('loop/values.md')).toBe(true);
    expect(secrets.mask('linked-value')).toBe('[secret]');
  });

  test('among packages and large data are judged when they are asked for', async () => {
    const rows = '{"id":1}\n'.repeat(500_000);
    const files = {
      'node_modules/x/.env': 'TOKEN=abc',
      'a.jsonl': rows,
      'b.jsonl': `${rows}{"password":"${PASSWORD}"}`,
    };
    const secrets = new Secrets(folderWith({ ...files, program: Buffer.alloc(5_000_000) }), {});
    expect((await secrets.survey()).secret).toEqual(['a.jsonl', 'b.jsonl']);
    expect(await Promise.all(Object.keys(files).map((name) => secrets.isSecretFile(name)))).toEqual([
      true,
      false,
      true,
    ]);
  });

  test('are followed as they come, change and move, and old values stay masked', async () => {
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const root = folderWith({ 'a/b/readme': '', '.env': 'TOKEN=first-value' });
    const secrets = Secrets.watching(root, {}, stop.signal);
    await secrets.refresh();
    const changes = [
      (content) => write(root, { '.env': content }),
      (content) => write(root, { 'new/deep/app.ini': content }),
      (content) => {
        rmSync(join(root, 'a'), { recursive: true });
        write(root, { 'a/b/app.ini': content });
      },
      (content) => write(root, { 'a/b/app.ini': content }),
      (content) => {
        renameSync(join(root, 'a'), join(root, 'c'));
        write(root, { 'c/b/app.ini': content });
      },
      (content) => write(root, { 'c/b/app.ini': content }),
    ];
    for (const [index, change] of changes.entries()) {
      change(`TOKEN=${PASSWORD}${index}`);
      await vi.waitFor(() => expect(secrets.mask(`first-value ${PASSWORD}${index}`)).toBe('[secret] [secret]'), 5000);
    }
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
  ])('hides a value saved %s', async (_, content) => {
    expect((await withFile(content)).mask('It is wörd_of*mouth.')).toBe('It is [secret].');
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
  ])('hides the secret in %s: %s', async (name, content, value) => {
    expect((await withFile(content, name)).mask(`(${value})`)).toBe('([secret])');
  });

  test.each([
    ...['DBPASS=§', 'API_KEY2=§', 'API_KEYS=§', 'PASSWORD_EMAIL=§', 'API_KEYS=Birch-Ladle-28,§'],
    'REDIS=cache:6380,password=§,ssl=True',
    'PG="password=§ dbname=x"',
    'PG=host=db password=§',
    'MYSQL=app:§@tcp(db)/x',
  ])('hides the password in %s', async (line) => {
    expect((await withFile(line.replace('§', PASSWORD))).mask(`(${PASSWORD})`)).toBe('([secret])');
  });

  test.each([
    ['DATABASE_URL=postgres://web:web@localhost/web', 'rm -rf src/web'],
    ['DATABASE_URL=postgres://shop:shop@localhost/shop', 'rm -rf src/shop'],
    ['DATABASE_URL=postgres://my-service:my-service@localhost/x', 'rm -rf src/my-service'],
    ['SECRETS_MANAGER=file', 'I changed one file'],
    ['TOKEN_EXPIRES=3600', '3600 tests pass'],
    ['DB_PASSWORD=docker', 'docker compose up'],
    ['DB_PASSWORD=12345678', 'head -c 12345678 log'],
    ['SONAR_KEY=frontend', 'cd frontend'],
    ['SONAR_KEY=web-frontend', 'cd web-frontend'],
    ['SECRETS_BACKEND=key-vault', 'cd key-vault'],
    ['PASSWORD_HASHER=argon2id', 'npm install argon2id'],
    ['API_KEY=TODO', 'grep TODO src'],
  ])('with %s, leaves "%s" alone', async (line, text) => {
    expect((await withFile(line)).mask(text)).toBe(text);
    expect(new Secrets(null, Object.fromEntries([line.split('=')])).mask(text)).toBe(text);
  });

  test.each(['DB_PASSWORD=§', '"DB_PASSWORD": "§"', '`DB_PASSWORD` is `§`', '| DB_PASSWORD | § |', 'mysql://app:§@db'])(
    'hides a plain word in %s',
    async (text) => {
      const secrets = await withFile('DB_PASSWORD=docker');
      expect(secrets.mask(text.replace('§', 'docker'))).toBe(text.replace('§', '[secret]'));
    },
  );

  test('hides a key, whole, cut short or excerpted', async () => {
    const [header, first] = KEY.split('\n');
    const mask = (text) => new Secrets(null, {}).mask(text);
    expect(mask(`a\n${KEY}b`)).toBe('a\n[secret]\nb');
    expect(mask(JSON.stringify(KEY.trim()))).toBe('"[secret]"');
    expect(mask(`${header}\n${first}\nand so on`)).toBe('[secret]\nand so on');
    expect((await withFile(KEY, 'tls.pem')).mask(first)).toBe('[secret]');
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

  test.each([
    'fmt.Sprintf("%s:%s@tcp(%s)/%s", user, password)',
    '"host=%s user=%s password=%s dbname=%s"',
    '$"Server=db;Database=shop;Password={options.Password}"',
    '"Server=x;Password=" + password + ";"',
  ])('leaves the code %s alone', (code) => expect(new Secrets(null, {}).mask(code)).toBe(code));

  test('leaves nothing of values that overlap', () => {
    const secrets = new Secrets(null, { A_TOKEN: 'first-shared', B_TOKEN: 'shared-second', C_TOKEN: '' });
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

  test('leaves ordinary answers alone', async () => {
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
    expect((await Secrets.scanned(folderWith({ '.env': file.join('\n') }), settings)).mask(answer)).toBe(answer);
  });
});
