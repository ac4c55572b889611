import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Row } from './figures.ts';

const folder = mkdtempSync(join(tmpdir(), 'teams-presence-bench-'));

function installedSize(): Row[] {
  const files = readdirSync(join(folder, 'node_modules'), { recursive: true, withFileTypes: true });
  const bytes = files.reduce(
    (sum, file) => sum + (file.isFile() ? statSync(join(file.parentPath, file.name)).size : 0),
    0,
  );
  return [{ measure: 'Installed size', value: `${(bytes / 1e6).toFixed(0)} MB`, target: '35 MB' }];
}

// Imported late, once the test support can see which command to run.
const SECTIONS: Record<string, () => Promise<Row[]>> = {
  waiting: async () => (await import('./waiting.ts')).measureWaiting(),
  day: async () => (await import('./day.ts')).measureDay(),
  polling: async () => (await import('./polling.ts')).measurePolling(),
  limits: async () => (await import('./waiting.ts')).measureLimits(),
  start: async () => [...(await (await import('./footprint.ts')).measureStart()), ...installedSize()],
  growth: async () => (await import('./footprint.ts')).measureGrowth(),
  project: async () => (await import('./project.ts')).measureProject(),
  tasks: async () => (await import('./tasks.ts')).measureTasks(),
  gateway: async () => (await import('./gateway.ts')).measureGateway(),
  send: async () => (await import('./send.ts')).measureSend(),
  bot: async () => (await import('./bot.ts')).measureBot(),
  socket: async () => (await import('./bot.ts')).measureSocket(),
  peers: async () => (await import('./peers.ts')).measurePeers(),
  copilot: async () => (await import('./copilot.ts')).measureCopilot(),
  attention: async () => (await import('./attention.ts')).measureAttention(),
  scale: async () => (await import('./scale.ts')).measureScale(),
};

try {
  const wanted = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
  if (wanted.some((name) => !SECTIONS[name])) throw new Error(`The sections are: ${Object.keys(SECTIONS).join(', ')}.`);
  execFileSync('npm', ['pack', '--silent', '--pack-destination', folder]);
  execFileSync('npm', [
    'install',
    '--silent',
    '--ignore-scripts',
    '--no-audit',
    '--prefix',
    folder,
    join(folder, readdirSync(folder)[0]),
  ]);
  process.env.TEST_COMMAND = join(folder, 'node_modules', 'teams-presence', 'dist', 'teams-presence.js');

  console.log(`Node.js ${process.version}, ${process.platform}, ${cpus().length} × ${cpus()[0]?.model}\n`);
  console.log('| Measure | Result | Target |\n|---|---|---|');
  for (const name of wanted) {
    for (const { measure, value, target = '' } of await SECTIONS[name]())
      console.log(`| ${measure} | ${value} | ${target} |`);
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
