import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { tryJson } from '../runtime/files.ts';
import { startProgram } from '../runtime/spawn.ts';
import { MINUTE, within } from '../runtime/time.ts';
import type { Launch } from './agent-process.ts';

interface Response {
  id?: unknown;
  result?: unknown;
  error?: { message: string };
}

/** A short-lived Copilot that speaks the protocol of its SDK, for the questions that ACP has no call for. */
export class CopilotServer {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #gone: Promise<Response>;
  #output = '';
  #calls = 0;

  constructor({ argv, cwd, env }: Launch) {
    this.#child = startProgram([...argv, '--server', '--stdio'], { cwd, env });
    this.#child.stderr.resume();
    this.#child.stdout.setEncoding('utf8').on('data', (text) => {
      this.#output += text;
    });
    this.#gone = new Promise((resolve) => {
      this.#child.on('close', (code) => resolve({ error: { message: `it exited with ${code}` } }));
      for (const emitter of [this.#child, this.#child.stdin]) emitter.on('error', (error: Error) => resolve({ error }));
    });
  }

  async call<Result>(method: string, params: object): Promise<Result> {
    const id = ++this.#calls;
    const answered = new Promise<Response>((resolve) => {
      this.#child.stdout.on('data', () => {
        const messages = this.#output.split(/Content-Length: \d+\r\n\r\n/).map(tryJson) as (Response | undefined)[];
        const response = messages.find((message) => message?.id === id);
        if (response) resolve(response);
      });
    });
    const body = JSON.stringify({ jsonrpc: '2.0', id, method, params });
    this.#child.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
    const response = await within(MINUTE, Promise.race([answered, this.#gone]));
    if (!response) this.#child.kill();
    if (!response?.result) throw new Error(response?.error?.message ?? 'it did not answer');
    return response.result as Result;
  }

  end(): void {
    this.#child.stdin.end();
  }
}
