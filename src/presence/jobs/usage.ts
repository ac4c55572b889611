import type { Usage } from '../../agent/agent.ts';
import { count, figure } from '../../runtime/words.ts';
import type { Store } from '../../store/store.ts';
import type { Person } from '../../teams/message.ts';

/** What a person's instructions have used. */
export interface PersonUsage extends Usage {
  person: Person;
  instructions: number;
}

const SUMS =
  'total(input_tokens) AS inputTokens, total(output_tokens) AS outputTokens, total(premium_requests) AS premiumRequests';
/** A task that a job handed over is still that one instruction. */
const COUNTS = "started_at IS NOT NULL AND origin ->> 'type' != 'job'";

export function recordUsage(store: Store, job: number, { inputTokens, outputTokens, premiumRequests }: Usage): void {
  store.run(
    `INSERT INTO usage VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET
     input_tokens = input_tokens + ?2, output_tokens = output_tokens + ?3, premium_requests = premium_requests + ?4`,
    ...[job, inputTokens, outputTokens, premiumRequests],
  );
}

/** Null where the agent has reported none. */
export function usageOf(store: Store, job: number): Usage | null {
  const usage = store.get<Usage>(`SELECT ${SUMS} FROM usage WHERE job = ? GROUP BY job`, job);
  return usage ? { ...usage } : null;
}

/** The heaviest user first. With no conversation, of all. */
export function usageByPerson(store: Store, since: number, conversation: string | null = null): PersonUsage[] {
  const rows = store.all<Omit<PersonUsage, 'person'> & { asker: string; latest: number }>(
    `SELECT asker, max(id) AS latest, total(${COUNTS}) AS instructions, ${SUMS} FROM jobs LEFT JOIN usage ON job = id
     WHERE started_at > ?1 AND conversation = coalesce(?2, conversation)
     GROUP BY asker ->> 'id' ORDER BY premiumRequests DESC, inputTokens + outputTokens DESC`,
    ...[since, conversation],
  );
  return rows.map(({ asker, latest: _, ...usage }) => ({ person: JSON.parse(asker), ...usage }));
}

/** When a person's instructions since then were started, anywhere, the latest first. Triggers and scripts are free. */
export function startsOf(store: Store, { id }: Person, since: number): number[] {
  // Asked before each turn, so it is spelled to use the index of endings.
  const sql = `SELECT started_at AS at FROM jobs WHERE (ended_at IS NULL OR ended_at > ?1) AND started_at > ?1
    AND ${COUNTS} AND asker ->> 'id' = ?2 AND origin ->> 'type' NOT IN ('trigger', 'command-line') ORDER BY at DESC`;
  return store.all<{ at: number }>(sql, since, id).map(({ at }) => at);
}

/** Empty if nothing was reported. */
export function describeUsage({ inputTokens, outputTokens, premiumRequests }: Usage): string {
  const tokens = inputTokens + outputTokens > 0 && `${figure(inputTokens)} tokens in, ${figure(outputTokens)} out`;
  const premium = premiumRequests > 0 && count(Number(premiumRequests.toFixed(2)), 'premium request');
  return [tokens, premium].filter(Boolean).join(', ');
}

export function describePersonUsage(usage: PersonUsage): string {
  const figures = [count(usage.instructions, 'instruction'), describeUsage(usage)].filter(Boolean).join(', ');
  return `${usage.person.name ?? usage.person.id}: ${figures}`;
}
