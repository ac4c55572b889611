// Stands in for `gh` and `az`. It takes only options that their manuals list, and keeps pull requests in $FORGE.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';

const AZ = 'organization project repository source-branch target-branch detect output';
const OPTIONS = {
  'gh pr list': 'repo head base state json',
  'gh pr create': 'repo head base title body body-file',
  'az repos pr list': `${AZ} status`,
  'az repos pr create': `${AZ} title description`,
};
const words = process.argv.slice(2);
const command = Object.keys(OPTIONS).find((one) => words.join(' ').startsWith(one));
const isAz = words[0] === 'az';
const args = words
  .slice(command.split(' ').length)
  .map((arg) =>
    isAz ? arg.replace(/^([^=]*=)?@(.+)/, (_, name = '', file) => name + readFileSync(file, 'utf8')) : arg,
  );
const options = Object.fromEntries(OPTIONS[command].split(' ').map((name) => [name, { type: 'string' }]));
const { values } = parseArgs({ args, options });
if (isAz && words.some((word) => /[^\w=@-]/.test(word))) throw new Error('cmd.exe could misread an argument');
if (values.description?.length > 4000) throw new Error('The description is too long');
if (process.env.SIGNED_OUT) {
  console.error('To get started with GitHub CLI, please run:  gh auth login');
  process.exit(4);
}
const all = existsSync(process.env.FORGE) ? JSON.parse(readFileSync(process.env.FORGE, 'utf8')) : [];
const shown = (id) =>
  isAz ? { pullRequestId: id } : { url: `https://${values.repo}/pull/${id}`, isCrossRepository: false };
const head = isAz ? 'source-branch' : 'head';
const found = all.flatMap((one, index) => (one[head] === values[head] && !one.closed ? shown(index + 1) : []));
if (command.endsWith('list')) console.log(JSON.stringify(found));
else {
  if (!isAz) values.body = readFileSync(values['body-file'], 'utf8');
  writeFileSync(process.env.FORGE, JSON.stringify([...all, values]));
  console.log(isAz ? JSON.stringify(shown(all.length + 1)) : shown(all.length + 1).url);
}
