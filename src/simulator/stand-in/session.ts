import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { McpServer } from '@agentclientprotocol/sdk';

type Entry = { instruction: string } | { said: string } | { allowAll: boolean } | { model: string };

/** The first is the default. */
export const MODELS = ['stand-in', 'stand-in-mini', 'stand-in-max'] as const;

/** A conversation, kept in `$STAND_IN_HOME` line by line so that it outlives a killed process. */
export class StoredSession {
  readonly alwaysAllowed = new Set<string>();
  /** How many prompts and reports are under way. */
  playing = 0;
  /** Since it was loaded, as Copilot counts. */
  prompts = 0;
  turn?: AbortController;
  cwd = '.';
  mcpServers: McpServer[] = [];

  constructor(
    readonly id: string = randomUUID(),
    readonly history: Entry[] = [],
  ) {}

  /** Like Copilot, it does not know a session that was never prompted. */
  static load(id: string): StoredSession | undefined {
    const path = historyPath(id);
    if (!path || !existsSync(path)) return undefined;
    const lines = readFileSync(path, 'utf8').split('\n').slice(0, -1);
    const session = new StoredSession(
      id,
      lines.map((line) => JSON.parse(line)),
    );
    return session.instructions.length > 0 ? session : undefined;
  }

  get instructions(): string[] {
    return this.history.flatMap((entry) => ('instruction' in entry ? entry.instruction : []));
  }

  get allowAll(): boolean {
    return this.history.findLast((entry) => 'allowAll' in entry)?.allowAll ?? false;
  }

  get model(): string {
    return this.history.findLast((entry) => 'model' in entry)?.model ?? MODELS[0];
  }

  record(entry: Entry): void {
    this.history.push(entry);
    const path = historyPath(this.id);
    if (!path) return;
    mkdirSync(join(path, '..'), { recursive: true });
    appendFileSync(path, `${JSON.stringify(entry)}\n`);
  }
}

function historyPath(id: string): string | undefined {
  const home = process.env.STAND_IN_HOME;
  return home && join(home, `${encodeURIComponent(id)}.jsonl`);
}
