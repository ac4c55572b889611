import { existsSync } from 'node:fs';
import { loadConfigIfSetUp } from '../config/config.ts';
import { CONFIG_FILE, requireKnownProject } from '../config/project.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { count, printable } from '../runtime/words.ts';
import { readStore } from '../store/location.ts';
import { listGrants, revoke } from '../workspace/grants.ts';

export function approvals(options: { json?: boolean; revoke?: string }): void {
  const project = requireKnownProject();
  const which = options.revoke;
  if (which !== undefined) {
    const revoked = readStore(project, (store) => revoke(store, which === 'all' ? which : Number(which))) ?? 0;
    if (!revoked && which !== 'all')
      throw new Problem(`There is no approval ${which}.`, `${ourCommand('approvals')} lists them.`);
    return console.log(`Revoked ${count(revoked, 'approval')}.`);
  }
  const grants = readStore(project, listGrants) ?? [];
  if (options.json) return console.log(JSON.stringify(grants, null, 2));
  const lines = grants.map(
    ({ id, command, by, grantedAt }) => `${id}  ${command}  (${by}, ${new Date(grantedAt).toISOString().slice(0, 10)})`,
  );
  const config = existsSync(project.config) ? loadConfigIfSetUp(project) : null;
  const patterns = (config?.allowCommands ?? []).map((pattern) => `-  ${pattern}  (allowCommands in ${CONFIG_FILE})`);
  console.log(printable([...lines, ...patterns].join('\n')) || 'No command is allowed for good.');
}
