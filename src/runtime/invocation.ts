import { relative } from 'node:path';

/** Of `--interval`, in seconds. */
export const DEFAULT_INTERVAL = 30;

function program(): string {
  const script = process.argv[1] ?? '';
  const nearby = relative(process.cwd(), script);
  const path = (nearby.length < script.length ? nearby : script).replaceAll('\\', '/');
  const quoted = path.includes(' ') ? `"${path}"` : path;
  if (script.endsWith('.ts')) return `npx tsx ${quoted}`;
  if (script.endsWith('.js') && !script.includes('node_modules')) return `node ${quoted}`;
  return process.env.npm_command === 'exec' ? 'npx teams-presence' : 'teams-presence';
}

/** One of our commands in backticks, spelled as the user started us, for a hint to name. */
export function ourCommand(args = ''): string {
  return `\`${`${program()} ${args}`.trim()}\``;
}

/** The command line that starts this program again. */
export function selfArgv(): [string, ...string[]] {
  return [process.execPath, ...process.execArgv, process.argv[1] ?? ''];
}
