import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { type Fault, Faults, strike } from './graph/faults.ts';
import { type Listening, serveOnLoopback } from './loopback.ts';

const PATH = '/powerautomate/automations/direct/workflows/alerts/triggers/manual/paths/invoke';
const MAX_BYTES = 28_000;

const card = z.looseObject({
  type: z.literal('AdaptiveCard'),
  version: z.string(),
  body: z.array(z.looseObject({ type: z.string() })).min(1),
});
const message = z.object({
  type: z.literal('message'),
  attachments: z.array(z.object({ contentType: z.literal('application/vnd.microsoft.card.adaptive'), content: card })),
});

/** The workflow "Send webhook alerts to a chat". */
export class Workflow {
  /** What it has posted, in order. */
  readonly cards: z.infer<typeof card>[] = [];
  /** How often its URL was called, whatever came of it. */
  calls = 0;
  readonly #signature = randomBytes(32).toString('base64url');
  readonly #faults = new Faults();
  #server?: Listening;

  get url(): string {
    return `${this.#server?.url}${PATH}?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=${this.#signature}`;
  }

  async listen(): Promise<this> {
    this.#server = await serveOnLoopback(async (request) => {
      if (new URL(request.url).pathname !== PATH) return new Response(null, { status: 404 });
      this.calls++;
      const fault = this.#faults.take(request.method, PATH);
      const run = (): Promise<Response> => this.#run(request);
      return (await (fault ? strike(fault, run) : run())) ?? new Promise<never>(() => {});
    });
    return this;
  }

  /** Returns the function that undoes it. */
  fault(fault: Fault): () => void {
    return this.#faults.add(fault);
  }

  async close(): Promise<void> {
    await this.#server?.close();
  }

  async #run(request: Request): Promise<Response> {
    const signed = new URL(request.url).searchParams.get('sig') === this.#signature;
    if (!signed || request.headers.has('authorization')) return new Response(null, { status: 401 });
    if (request.method !== 'POST') return new Response(null, { status: 400 });
    const body = await request.json().catch(() => null);
    // The trigger accepts what the flow then fails to post.
    const posted = JSON.stringify(body).length <= MAX_BYTES ? message.safeParse(body).data : undefined;
    this.cards.push(...(posted?.attachments.map(({ content }) => content) ?? []));
    return new Response(null, { status: 202 });
  }
}
