import { appendFileSync } from 'node:fs';

/** Records what the stand-in is about to do, so that the record survives whatever happens next. */
export function journal(event: string, details: object): void {
  const path = process.env.STAND_IN_JOURNAL;
  if (path)
    appendFileSync(
      path,
      `${JSON.stringify({ event, pid: process.pid, at: performance.timeOrigin + performance.now(), ...details })}\n`,
    );
}
