import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

export function write(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

/** A folder that holds `files` until the test ends. */
export function folderWith(files) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'secrets-')));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  write(root, files);
  return root;
}

export const PASSWORD = 'Maple-Kettle-71';
const RAILS_KEY = '5f1c9a7e3b2d48f6a0c4e8b17d93f2a6';
const base64 = (text) => Buffer.from(text).toString('base64');

/** Files as their tools write them. Each holds `PASSWORD`, unless another value follows. */
export const SECRET_FILES = [
  ...['appsettings.json', 'local.settings.json', 'secrets.json'].map((name) => [name, '{"Smtp":{"Password":"§"}}']),
  ...['terraform.tfvars', 'terraform.tfstate', 'secrets.toml', 'application.properties'].map((name) => [
    name,
    'db_password = "§"',
  ]),
  ...['.env-prod', '.env~', '.dev.vars', '.flaskenv', '.localConfigs', 'deploy/vars'].map((name) => [
    name,
    'BOT_PASSWORD=§',
  ]),
  ['big/.env', `${'# padding, as a generated file has\n'.repeat(40_000)}BOT_PASSWORD=§\n`],
  ['secrets.yaml', 'smtp:\n  password: §\n'],
  ['kubeconfig', 'users:\n- name: ci\n  user:\n    token: §\n'],
  ['.pypirc', '[pypi]\nusername = __token__\npassword = §\n'],
  ['.pgpass', 'db.example:5432:*:app:§\n'],
  ['nuget.config', '<feed>\n  <add key="Username" value="ci" />\n  <add key="ClearTextPassword" value="§" />\n</feed>'],
  ['config/master.key', '§\n', RAILS_KEY],
  ['.git/config', '[remote "origin"]\n\turl = https://§@git.example/o/p\n'],
  ['.vscode/mcp.json', '{"servers":{"teams":{"env":{"MSTEAMS_INBOUND_SHARED_SECRET":"§"}}}}'],
  ['settings.xml', '<server><id>releases</id><password>§</password></server>'],
  ['web.config', '<add name="Main" connectionString="Server=db;User Id=sa;Password=§;" />'],
  ['api/appsettings.Production.json', '{ "Jwt": { "Key": "§" } }'],
  ['k8s/deployment.yaml', 'env:\n  - name: DB_PASSWORD\n    value: §\n'],
  ['k8s/db.yaml', 'kind: Secret\ntype: Opaque\ndata:\n  db: §\n', base64('Birch-Ladle-28')],
  ['compose.yaml', 'services:\n  db:\n    environment:\n      - POSTGRES_PASSWORD=§\n'],
  ['values.yaml', 'auth:\n  password: |\n    §\n'],
  ['prod.tfstate', '{"outputs":{"db_password": {\n  "value": "§",\n  "sensitive": true}}}'],
  ['.docker/config.json', '{"auths":{"registry.example":{"auth":"§"}}}', base64('ci:Birch-Ladle-28')],
  ['secrets/db_password.txt', '§\n'],
  ['accounts.csv', 'Name,Password\nci,§\n'],
  ['redis.conf', 'port 6379\nrequirepass §\n'],
  ['deploy.sh', '#!/bin/sh\nexport API_TOKEN="§"\n'],
  ['wp-config.php', "<?php\ndefine( 'DB_PASSWORD', '§' );"],
  ['odd, {name} [1].json', '{"apiKeys": ["§"]}'],
  ['export.json', `[${'{"id":1,"note":"nothing here"},'.repeat(2000)}{"client_secret":"§"}]`],
].map(([name, content, value = PASSWORD]) => ({ name, content: content.replace('§', value), value }));

/** Files that speak of secrets, and hold none. */
export const HARMLESS_FILES = {
  'package.json': '{"dependencies":{"jsonwebtoken":"^9.0.2","secret":"1.4.1","js-tokens":"^4.0.0"}}',
  'package-lock.json': '{"node_modules/token":{"integrity":"sha512-a1B2c3D4e5a1B2c3D4e5a1B2c3D4e5=="}}',
  'labels.json': '{"password":"Password","newPassword":"Enter a new password","secret":"密码"}',
  'locales/fi.json': '{"password":"Salasana"}',
  '.github/workflows/ci.yml': `permissions:\n  id-token: write\nsecrets: inherit\nenv:\n  password: $\{{ secrets.DB }}\n  key: npm-cache-v2`,
  'user.json': '{"properties":{"password":{"type":"string","minLength":8}},"required":["password"]}',
  'docker-compose.yml':
    'environment:\n  POSTGRES_PASSWORD: postgres\n  URL: postgres://web:web@db/web\n  SECRET: $SECRET',
  'main.tf': 'password = var.db_password\nsecret = random_password.db.result\ntoken = file("token.txt")',
  'keybindings.json': '[{"key":"ctrl+shift+1"}]',
  'appsettings.Development.json': '{"Smtp":{"Password":""},"TokenLifetime":"3600"}',
  'web/.env': 'PORT=3000\nNODE_ENV=development\n# Where the API is\nAPI_URL=http://localhost:8080\n',
  '.env.example': 'API_KEY=your-key-here\nDB_PASSWORD=changeme\n',
  '.npmrc': 'save-exact=true\n//registry.example/:_authToken=$' + '{NPM_TOKEN}',
  'ca.pem': '-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIUa1B2c3D4e5a1B2c3D4e5a1B2c3D4e5a1B2c3D4e5\n',
  'src/login.ts': 'const password = form.password;',
};

export const contentsOf = (files) => Object.fromEntries(files.map(({ name, content }) => [name, content]));
