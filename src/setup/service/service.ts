import { createHash } from 'node:crypto';
import { basename, delimiter, dirname } from 'node:path';
import type { Project } from '../../config/project.ts';
import { selfArgv } from '../../runtime/invocation.ts';
import { Problem } from '../../runtime/problem.ts';

/** What any system's service manager is asked to run. */
export interface Service {
  /** Unique to the project, and safe in a file name. */
  name: string;
  root: string;
  argv: string[];
  env: Record<string, string>;
}

/** A service in one system's terms. */
export interface Installation {
  file: string;
  text: string;
  encoding?: 'utf16le';
  /** Stops and unloads it. Fails harmlessly if it is not loaded. */
  stop: string[];
  /** Run in order, once the file is written. */
  start: string[][];
  /** Run after `stop`, before the file is deleted. */
  remove: string[][];
}

/** Long enough that a daemon which cannot start, being signed out, does not spin. */
export const RESTART_SECONDS = 30;

/** A service gets none of the shell's variables. These say where things are; secrets go in `secretsFile`. */
const CARRIED =
  /^((https?|no)_proxy|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE|SSL_CERT_(FILE|DIR)|AZURE_CONFIG_DIR|COPILOT_HOME|XDG_(DATA|CONFIG)_HOME|SERVER_(HOST|PORT)|TEAMS_PRESENCE_\w+_URL)$/i;

export function serviceFor({ root }: Project): Service {
  const folder = basename(root).replace(/\W+/g, '-').slice(0, 40);
  const digest = createHash('sha256').update(root).digest('hex').slice(0, 8);
  const carried = Object.entries(process.env).filter(([name, value]) => value && CARRIED.test(name));
  // A version manager's folder on PATH may last only as long as this shell. Node's own holds the same programs.
  const folders = new Set([...(process.env.PATH ?? '').split(delimiter), dirname(process.execPath)]);
  const env = { PATH: [...folders].filter(Boolean).join(delimiter), ...Object.fromEntries(carried) };
  const argv = [...selfArgv(), 'service', 'run'];
  if ([root, ...argv, ...Object.values(env)].some((value) => /\p{Cc}/u.test(value))) {
    throw new Problem("The project's path or a variable holds a line break, which a service file cannot carry.");
  }
  return { name: `teams-presence-${folder}-${digest}`, root, argv, env };
}
