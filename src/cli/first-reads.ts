import type { Channel } from '../teams/address.ts';
import { TeamsError } from '../teams/errors.ts';

/** Whether a start worked. It fails only if no channel can be read and waiting would not help, as it would for a network that is not up yet. */
export class FirstReads {
  readonly done: Promise<void>;
  readonly #results = new Map<string, Error | undefined>();
  #settle: (error?: Error) => void = () => undefined;

  constructor(
    private readonly channels: Channel[],
    /** Nobody will wait, so any failure counts. */
    private readonly impatient: boolean,
  ) {
    this.done = new Promise((resolve, reject) => {
      this.#settle = (error) => (error ? reject(error) : resolve());
    });
  }

  take(conversation: string, error?: Error): void {
    if (this.#results.has(conversation) || !this.channels.some(({ channelId }) => channelId === conversation)) return;
    this.#results.set(conversation, error);
    if (this.#results.size < this.channels.length) return;
    const errors = [...this.#results.values()];
    const hopeless = errors.every((one) => one && (this.impatient || (one instanceof TeamsError && one.lasting)));
    this.#settle(hopeless ? errors[0] : undefined);
  }

  succeeded(conversation: string): boolean {
    return this.#results.has(conversation) && !this.#results.get(conversation);
  }
}
