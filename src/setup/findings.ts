import type { Config } from '../config/config.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { explain, Problem } from '../runtime/problem.ts';
import { SECOND } from '../runtime/time.ts';
import { printable } from '../runtime/words.ts';
import type { AppRegistration } from '../teams/auth/logins.ts';
import { failedAs, withRetries } from '../teams/errors.ts';
import type { GraphClient } from '../teams/graph/client.ts';
import type { Consent } from './consent.ts';

/** What is being checked. */
export interface Subject {
  root: string;
  /** Throws what is wrong with the config. */
  config(): Config;
  auth: AppRegistration | undefined;
  graph: GraphClient;
  /** Send a test alert. */
  ring?: boolean;
}

export interface CheckResult {
  /** A warning is about a feature that presence can do without, or a check that Teams was too busy for. */
  status: 'ok' | 'warning' | 'failed' | 'skipped' | 'unknown';
  /** Marks a warning that setup shows too. */
  code?: 'throttled' | 'permission' | 'tasks';
  detail: string;
  hint?: string;
  consent?: Consent;
}

export type CheckFinding = CheckResult & { name: string };

export interface Check {
  name: string;
  /** Earlier checks that must have passed. */
  needs?: string[];
  /** A string is a pass, a throw is a failure, and null leaves the check out. */
  run(subject: Subject): Promise<CheckResult | string | null>;
}

/** Refused calls count too, so beside a daemon's polls a retry at `Retry-After` keeps both of us throttled. */
const REST_MS = 12 * SECOND;

/** Runs the checks in order. One whose ground has failed is skipped, so that each fault is reported once. */
export async function* examine(checks: Check[], subject: Subject): AsyncGenerator<CheckFinding> {
  const blame = new Map<string, string>();
  for (const { name, needs = [], run } of checks) {
    const culprit = needs.map((need) => blame.get(need)).find(Boolean);
    const result: CheckResult | string | null = culprit
      ? { status: 'skipped', detail: `Not checked until ${culprit} passes.` }
      : await withRetries(() => run(subject), ['throttled'], { leastRestMs: REST_MS }).catch(failed);
    if (result === null) continue;
    const outcome: CheckResult = typeof result === 'string' ? { status: 'ok', detail: result } : result;
    if (culprit || outcome.status === 'failed') blame.set(name, culprit ?? name);
    yield { name, ...outcome };
  }
}

function failed(error: unknown): CheckResult {
  if (!(error instanceof Problem)) return { status: 'failed', detail: explain(error) };
  if (!failedAs(error, 'throttled')) return { status: 'failed', detail: error.message, hint: error.hint };
  const detail = `Not checked, as Teams is limiting calls. ${error.message}`;
  const hint = `A running daemon shares that limit. Run ${ourCommand('doctor')} in a few minutes.`;
  return { status: 'warning', code: 'throttled', detail, hint };
}

const MARKS = { ok: '✓', warning: '!', failed: '✗', skipped: '-', unknown: '?' };
const NAME_WIDTH = 15;

/** A finding for the terminal. */
export function describeFinding({ name, status, detail, hint }: CheckFinding): string {
  const lines = [`${MARKS[status]} ${name.padEnd(NAME_WIDTH)}${detail}`];
  if (hint) lines.push(`  ${''.padEnd(NAME_WIDTH)}${hint}`);
  return printable(lines.join('\n'));
}
