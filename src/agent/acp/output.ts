import { DEFAULT_MAX_MESSAGE_BYTES } from '@agentclientprotocol/sdk';

/** A title or link (OSC), a colour or cursor move (CSI), or a choice of character set. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const TERMINAL_ESCAPE = /\x1b(?:\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\[[0-?]*[ -/]*[@-~]|[()][0B])/g;
/** In JSON's own characters. It is more than is kept of any answer. */
const MAX_STRING = 5_000_000;
const CUT = ' [The rest was too long to read.]';
const PIECES = /\\.?|["\n]|[^"\\\n]+/g;

export function withoutTerminalEscapes(text: string): string {
  return text.replace(TERMINAL_ESCAPE, '');
}

/**
 * An agent's output as lines that the ACP library can read. Terminal escapes round a message are dropped, and a huge
 * string is cut as it streams by, so that it is never in memory.
 */
export async function* jsonLines(output: AsyncIterable<string>, maxString = MAX_STRING): AsyncGenerator<Uint8Array> {
  let line = '';
  let previous = '';
  let string: { length: number; cut: boolean } | undefined;
  for await (const chunk of output) {
    // A backslash that ended the last chunk is read with the character that it escapes.
    for (const piece of (string && previous === '\\' ? previous + chunk : chunk).match(PIECES) ?? []) {
      if (piece === '\n') string = undefined;
      else if (piece === '"') string = string ? undefined : { length: 0, cut: false };
      else if (string && !string.cut && piece !== '\\') {
        // Never among the four digits of a `\u`.
        string.cut = string.length > maxString && (piece.startsWith('\\') || previous.length >= 4);
        string.length += piece.length;
        if (string.cut) line += CUT;
      }
      previous = piece;
      if (!string?.cut && (piece !== '\\' || !string)) line += piece;
      // The library refuses a line that is still too long.
      if (piece !== '\n' && line.length <= DEFAULT_MAX_MESSAGE_BYTES) continue;
      yield Buffer.from(withoutTerminalEscapes(line));
      line = '';
    }
  }
  yield Buffer.from(withoutTerminalEscapes(line));
}
