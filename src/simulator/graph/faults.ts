import { HttpError } from './request.ts';

export interface Fault {
  method?: string;
  /** Matched against the decoded path, which starts with `/v1.0` and has no query. */
  path?: RegExp;
  /** How many requests it strikes: one, unless given. */
  times?: number;
  status?: number;
  retryAfter?: number;
  /** Carry out the request, then fail. */
  stored?: boolean;
  /** The post shows this late. Given alone, it fails nothing. */
  lateMs?: number;
  hang?: boolean;
  reset?: boolean;
  /** Fail as a proxy does, with a page in place of Graph's JSON. */
  htmlBody?: boolean;
}

export class Faults {
  private readonly remaining = new Map<Fault, number>();

  add(fault: Fault): () => void {
    const own = { ...fault };
    this.remaining.set(own, fault.times ?? 1);
    return () => void this.remaining.delete(own);
  }

  take(method: string, path: string): Fault | undefined {
    for (const [fault, times] of this.remaining) {
      if (times < 1 || (fault.method ?? method).toUpperCase() !== method || path.search(fault.path ?? '') < 0) continue;
      if (times === 1) this.remaining.delete(fault);
      else this.remaining.set(fault, times - 1);
      return fault;
    }
    return undefined;
  }
}

/** The response that the fault leads to, or null where there is none. */
export async function strike(fault: Fault, carryOut: () => Promise<Response>): Promise<Response | null> {
  const { retryAfter, stored, hang, reset, htmlBody } = fault;
  if (fault.lateMs && !(fault.status || retryAfter || stored || hang || reset || htmlBody)) return carryOut();
  if (stored) await carryOut();
  if (hang || reset) return null;
  const status = fault.status ?? (retryAfter === undefined ? 503 : 429);
  if (!htmlBody) return new HttpError(status, 'The simulator was told to fail.', { retryAfter }).toResponse();
  return new Response(`<html><body><h1>${status}</h1></body></html>`, {
    status,
    headers: { 'content-type': 'text/html' },
  });
}
