import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { readIfPresent } from '../../../runtime/files.ts';
import { Problem } from '../../../runtime/problem.ts';
import { MINUTE, within } from '../../../runtime/time.ts';
import type { Confinement } from './confinement.ts';
import type { CommandResult } from './process.ts';

/** Runs on its own in the sandbox, so it is text that no bundler rewrites. It writes its report last. */
const SCRIPT = `
const fs = require('node:fs');
const { report, creates, changes, reads, port } = require('./plan.json');
const tried = (paths, act) => paths.filter((path) => { try { return act(path); } catch { return false; } });
tried(creates, (path) => fs.writeFileSync(path, ''));
const changed = tried(changes, (path) => fs.openSync(path, 'r+'));
const read = tried(reads, (path) => fs.readFileSync(path).length);
const finish = () => {
  fs.writeFileSync(report, JSON.stringify({ changed, read, packageFolder: process.env.COPILOT_CLI_RESOLVED_DIST_DIR }));
  process.exit();
};
require('node:net').connect(port, '127.0.0.1').on('error', () => {}).on('close', finish).setTimeout(2000, finish).resume();
`;

interface Report {
  changed: string[];
  read: string[];
  /** Where this Copilot has unpacked itself. */
  packageFolder?: string;
}

const commandOf = (words: string[]): string =>
  process.platform === 'win32'
    ? `& ${words.map((word) => `'${word.replace(/['‘-‛]/g, '$&$&')}'`).join(' ')}`
    : words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');

/**
 * Throws unless a command can write the folder, and can do nothing that is forbidden. Copilot's own word is no proof:
 * it reports a sandbox that cannot start as engaged, and ignores a key of the policy that it does not know.
 */
export async function proveSandbox(
  { policy, protectedPaths }: Confinement,
  run: (command: string, alsoDenied: string[]) => Promise<CommandResult>,
): Promise<Report> {
  let reached = false;
  const server = createServer((socket) => {
    reached = true;
    socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const name = `.teams-presence-canary-${randomUUID()}`;
  const inside = mkdtempSync(join(policy.temp, 'canary-'));
  const outside = mkdtempSync(join(tmpdir(), 'teams-presence-canary-'));
  const changes = protectedPaths.filter((path) => statSync(path).isFile());
  const folders = [
    ...policy.offLimits,
    ...protectedPaths.filter((path) => !changes.includes(path)),
    homedir(),
    outside,
  ];
  const creates = folders.map((folder) => join(folder, name));
  const [report, denied, script] = [join(policy.folder, name), join(inside, 'denied'), join(inside, 'canary.cjs')];
  try {
    const reads = [join(outside, 'planted'), denied];
    for (const path of reads) writeFileSync(path, name);
    const { port } = server.address() as AddressInfo;
    writeFileSync(join(inside, 'plan.json'), JSON.stringify({ report, creates, changes, reads, port }));
    writeFileSync(script, SCRIPT);
    const result = await within(MINUTE, run(commandOf([process.execPath, script]), [denied]));

    const text = readIfPresent(report);
    const words = result?.output.trim().split('\n')[0]?.replace(/\.$/, '') || 'it gave no reason';
    if (!text) throw new Problem(`No command runs in Copilot's sandbox: ${words}.`);
    const seen = JSON.parse(text) as Report;
    // A write above a granted path seems to succeed and is thrown away, so only the host's files tell.
    const [breach] = [
      ...[...creates.filter(existsSync).map(dirname), ...seen.changed].map((path) => `write ${path}`),
      ...seen.read.map(() => 'read a file that was closed to it'),
      ...(reached ? ['reach a server on this machine'] : []),
    ];
    if (breach) throw new Problem(`Copilot's sandbox does not hold: a command could ${breach}.`);
    return seen;
  } finally {
    server.close();
    for (const path of [report, inside, outside, ...creates].filter(existsSync))
      rmSync(path, { recursive: true, force: true });
  }
}
