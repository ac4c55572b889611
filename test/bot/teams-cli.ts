import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readIfThere } from '../support/world.ts';

const program = fileURLToPath(new URL('./teams-cli.mjs', import.meta.url));

/** Puts a stand-in for Microsoft's Teams CLI on a bot world's PATH. Gives what reads its state. */
export function installTeamsCli({ scratch, bot, sim, people }, state = {}) {
  const file = join(scratch, 'teams-cli.json');
  const credentials = { CLIENT_ID: bot.app.appId, CLIENT_SECRET: bot.authority.password, TENANT_ID: sim.tenantId };
  const account = { version: '3.1.0', loggedIn: true, username: people.owner.mail, sideloading: true };
  writeFileSync(file, JSON.stringify({ ...account, credentials, apps: [], ...state }));
  const shell = `#!/bin/sh\nexec '${process.execPath}' '${program}' '${file}' "$@"\n`;
  writeFileSync(join(scratch, 'bin', 'teams'), shell, { mode: 0o700 });
  writeFileSync(join(scratch, 'bin', 'teams.cmd'), `@"${process.execPath}" "${program}" "${file}" %*\r\n`);
  return () => JSON.parse(readIfThere(file));
}
