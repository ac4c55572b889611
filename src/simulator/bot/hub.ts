import { randomUUID } from 'node:crypto';
import type { WebSocket } from 'ws';
import { z } from 'zod';

const END = '\x1e';
const PING_MS = 15_000;

const handshake = z.strictObject({ protocol: z.literal('json'), version: z.literal(1) });
const fromClient = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal(6) }),
  z.object({ type: z.literal(7) }),
  z.strictObject({ type: z.literal(3), invocationId: z.string(), result: z.unknown() }),
]);

/** The server's end of one SignalR connection, with the JSON protocol. */
export class HubPeer {
  readonly id = randomUUID();
  /** Like a connection that a sleep or a firewall has cut: nothing passes either way, and the client is not told. */
  cut = false;
  shaken = false;
  readonly #awaited = new Map<string, (result: unknown) => void>();
  #heardAt: number;
  #pingedAt: number;

  constructor(
    private readonly socket: WebSocket,
    private readonly now: () => number,
    private readonly on: { handshake(): void; violation(what: string): void },
  ) {
    this.#heardAt = this.#pingedAt = now();
    socket.on('error', () => undefined);
    socket.on('close', () => {
      for (const resolve of this.#awaited.values()) resolve(undefined);
    });
    socket.on('message', (data, isBinary) => {
      if (this.cut) return;
      this.#heardAt = now();
      try {
        const records = String(data).split(END);
        if (isBinary || records.pop() !== '') throw new Error('A frame must be text that ends a record.');
        for (const record of records) this.#take(JSON.parse(record));
      } catch (error) {
        on.violation(String(error));
        this.close('The client broke the protocol.');
      }
    });
  }

  get open(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  /** Pings, and ends a connection that has gone silent. */
  tick(silenceMs: number): void {
    if (this.now() - this.#heardAt > silenceMs) this.drop();
    if (!this.shaken || this.now() - this.#pingedAt < PING_MS) return;
    this.#pingedAt = this.now();
    this.#send({ type: 6 });
  }

  /** A call that wants no result. A ping goes ahead of it in the same frame, as records may share one. */
  tell(target: string, argument: object): void {
    this.#send({ type: 6 }, { type: 1, target, arguments: [argument] });
  }

  /** Resolves to the client's result, or to nothing if the connection ends first. */
  ask(target: string, argument: object): Promise<unknown> {
    const invocationId = randomUUID();
    this.#send({ type: 1, target, arguments: [argument], invocationId });
    return new Promise((resolve) => this.#awaited.set(invocationId, resolve));
  }

  close(error?: string): void {
    this.#send({ type: 7, error });
    if (!this.cut) this.socket.close();
  }

  drop(): void {
    if (!this.cut) this.socket.terminate();
  }

  #take(json: unknown): void {
    if (!this.shaken) {
      handshake.parse(json);
      this.shaken = true;
      this.#send({});
      this.on.handshake();
      return;
    }
    const record = fromClient.parse(json);
    if (record.type !== 3) return;
    const resolve = this.#awaited.get(record.invocationId);
    if (!resolve) throw new Error('A result came for no call.');
    this.#awaited.delete(record.invocationId);
    resolve(record.result);
  }

  #send(...records: object[]): void {
    if (!this.cut && this.open) this.socket.send(records.map((record) => JSON.stringify(record) + END).join(''));
  }
}
