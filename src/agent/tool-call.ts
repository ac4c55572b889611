import * as z from 'zod';
import type { Log } from '../daemon/log.ts';
import { explain, Problem } from '../runtime/problem.ts';
import type { Turn } from './agent.ts';

/** What the model is told of its call to one of our tools, whichever protocol carried it. */
export async function answerCall(
  turn: Pick<Turn, 'tools'> | undefined,
  name: string,
  given: unknown,
  log: Log,
): Promise<{ text: string; isError: boolean }> {
  try {
    if (!turn) throw new Problem('This tool works only while you work on an instruction.');
    const tool = turn.tools?.find((one) => one.name === name);
    if (!tool) throw new Problem(`The tool ${name} is not available for this instruction.`);
    const { data, error } = tool.input.safeParse(given);
    if (error) throw new Problem(`The input is not valid: ${z.prettifyError(error)}`);
    return { text: await tool.call(data), isError: false };
  } catch (error) {
    if (!(error instanceof Problem)) log(`The tool ${name} failed: ${explain(error)}`);
    return { text: error instanceof Problem ? explain(error) : 'The tool failed.', isError: true };
  }
}
