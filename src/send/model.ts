import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { copilotEnv } from '../agent/copilot/settings.ts';
import { endTree, markTree } from '../agent/process-tree.ts';
import { CONFIG_FILE } from '../config/project.ts';
import { DEFAULT_COPILOT } from '../config/schema.ts';
import { codeOf, explain, Problem } from '../runtime/problem.ts';
import { startProgram } from '../runtime/spawn.ts';
import { SECOND } from '../runtime/time.ts';
import type { SendSettings } from './settings.ts';

interface Program {
  name: string;
  argv: string[];
}

/** An empty list would leave every tool on. */
const COPILOT_FLAGS = '-s --available-tools=none --no-custom-instructions --disable-builtin-mcps --no-ask-user';
/** Codex has no one switch for tools. Without `code_mode_host`, the `exec` tool that it still lists runs nothing. */
const CODEX_FEATURES =
  'shell_tool unified_exec code_mode_host view_image image_generation browser_use computer_use multi_agent apps plugins hooks goals sleep_tool tool_suggest';
const CODEX_FLAGS = [
  'exec --sandbox read-only --skip-git-repo-check --ephemeral --ignore-user-config',
  '-c web_search=disabled -c project_doc_max_bytes=0 -c agents.enabled=false',
  '-c tools.experimental_request_user_input.enabled=false',
  ...CODEX_FEATURES.split(' ').map((feature) => `--disable ${feature}`),
].join(' ');

/**
 * The user's command without the options that suit their agent but would give the reviewer tools, instructions or a
 * past. Copilot adds a second `--available-tools` to the first.
 */
function withoutAgentOptions(argv: string[]): string[] {
  const unwanted = /^(-C|-r|--(available-tools|agent|add-dir|resume|continue|session-id|mode|plan|autopilot|acp))(=|$)/;
  let dropping = false;
  return argv.filter((word) => {
    if (word.startsWith('-')) dropping = unwanted.test(word);
    return !dropping;
  });
}

/** A model with no tools, in an empty folder: Copilot CLI, or Codex CLI where plain `copilot` is not installed. */
export class Model {
  /** Once one has started it is the only one, so that nothing is ever appealed to the other. */
  #programs: Program[];

  constructor(
    private readonly copilot: string[],
    private readonly settings: SendSettings,
    private readonly folder: string,
    private readonly signal: AbortSignal,
    private readonly log: (line: string) => void,
  ) {
    const model = settings.codex_model ? ['-m', settings.codex_model] : [];
    this.#programs = [
      { name: 'Copilot CLI', argv: [...withoutAgentOptions(copilot), ...COPILOT_FLAGS.split(' ')] },
      { name: 'Codex CLI', argv: ['codex', ...CODEX_FLAGS.split(' '), ...model, '-'] },
    ];
  }

  /** What the model said, after a clean exit. Anything else throws. */
  async ask(prompt: string): Promise<{ by: string; answer: string }> {
    for (const program of this.#programs) {
      const answer = await this.#run(program, prompt);
      if (answer === null && this.copilot.join(' ') !== DEFAULT_COPILOT) {
        throw new Problem(
          `copilotCommand starts ${this.copilot[0]}, which was not found.`,
          `Install it, or correct that in ${CONFIG_FILE}.`,
        );
      }
      if (answer === null) continue;
      this.#programs = [program];
      return { by: program.name, answer };
    }
    throw new Problem(
      'Neither Copilot CLI nor Codex CLI is installed, and nothing is sent without a review.',
      'Run `npm install -g @github/copilot` or `npm install -g @openai/codex`, and sign in.',
    );
  }

  /** Null if the program is not installed. */
  async #run({ name, argv }: Program, prompt: string): Promise<string | null> {
    this.signal.throwIfAborted();
    const seconds = this.settings.timeout_seconds;
    const deadline = AbortSignal.timeout(Math.ceil(seconds * SECOND));
    const signal = AbortSignal.any([this.signal, deadline]);
    // Its own group, so that Ctrl-C reaches only us. On Windows that would open a console.
    const options = { cwd: this.folder, env: copilotEnv(process.env), detached: process.platform !== 'win32' };
    const child = startProgram(argv, options);
    // One that exits without reading its prompt is judged by its exit.
    child.stdin.on('error', () => undefined).end(prompt);

    const ended = Promise.all([once(child, 'close', { signal }), text(child.stdout), text(child.stderr)]);
    const result = await ended.catch(async (error: unknown) => {
      if (codeOf(error) === 'ENOENT') return null;
      if (child.pid) await endTree(await markTree(child.pid), this.log);
      if (!deadline.aborted) throw new Problem(`${name} could not be run: ${explain(error)}.`);
      throw new Problem(`${name} did not answer within ${seconds} s.`, 'Try again, or raise timeout_seconds.');
    });
    if (!result) return null;
    const [[code, killedBy], answer, errors] = result;
    if (code === 0) return answer.trim();
    // Codex prints the prompt and its warnings ahead of the cause.
    const lines = errors.trim().split('\n');
    const start = lines.findLastIndex((line) => /^error\b/i.test(line));
    const cause = lines
      .slice(start < 0 ? -6 : start)
      .slice(0, 6)
      .join('\n')
      .replace(/\s*Stack backtrace:.*/s, '');
    throw new Problem(`${name} failed (${killedBy ?? `exit code ${code}`}). ${cause}`.trim());
  }
}
