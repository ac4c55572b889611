import { z } from 'zod';

const text = z.string();
const ms = z.number().nonnegative();
const yes = z.literal(true);
const planEntry = z.union([text, z.object({ content: text, status: z.enum(['pending', 'in_progress', 'completed']) })]);

const step = z.union([
  z.strictObject({ say: text }),
  z.strictObject({ tool: text, ms: ms.optional() }),
  z.strictObject({ plan: z.array(planEntry) }),
  z.strictObject({ wait: ms }),
  z.strictObject({ waitFor: text }),
  z.strictObject({ chatter: ms, every: ms.default(100) }),
  z.strictObject({ ask: text }),
  z.strictObject({ askEdit: z.object({ fileName: text, diff: text }) }),
  /** Asks to edit this file of the session's folder, and then writes it. */
  z.strictObject({ write: text, text }),
  /** Calls a tool of the session's MCP server. The journal gets the result. */
  z.strictObject({ call: text, args: z.record(text, z.unknown()).default({}) }),
  z.strictObject({ askRead: text }),
  z.strictObject({ big: z.int().nonnegative() }),
  z.strictObject({ sayFile: text }),
  z.strictObject({ error: text }),
  z.strictObject({ retry: text }),
  z.strictObject({ authError: yes }),
  z.strictObject({ die: yes }),
  z.strictObject({ hang: yes }),
  z.strictObject({ cancelAs: z.enum(['end_turn', 'cancelled']) }),
  z.strictObject({ late: text, afterMs: ms.default(100) }),
  z.strictObject({ recall: yes }),
  z.strictObject({ shell: text }),
  z.strictObject({ detach: text }),
  /** Detaches a command that ends after `ms`, or once the file `until` exists. Then the session says this. */
  z.strictObject({ report: text, ms: ms.default(0), until: text.optional() }),
]);

export type Step = z.infer<typeof step>;

/** The steps of an instruction that holds `script:` and a JSON array. */
export function parseScript(instruction: string): Step[] | undefined {
  const json = /script:\s*(\[.*\])/s.exec(instruction)?.[1];
  if (!json) return undefined;
  try {
    return z.array(step).parse(JSON.parse(json));
  } catch (error) {
    return [{ error: `The script is not valid: ${error instanceof z.ZodError ? z.prettifyError(error) : error}` }];
  }
}

/** Exactly `length` characters of Markdown in numbered sections, so that a lost or repeated piece shows. */
export function mixedMarkdown(length: number): string {
  let markdown = '';
  for (let n = 1; ; n++) {
    const section = [
      `## Section ${n}`,
      `Paragraph ${n} has **bold**, *italics*, \`a < b && c\`, naïve 日本語 and 🚀.`,
      `- First point of ${n}\n- Second point of ${n}`,
      `\`\`\`ts\nfunction step${n}(items: List<T>) {\n  return items.length > ${n};\n}\n\`\`\``,
      `| Row | Value |\n|---|---|\n| a${n} | ${n * 2} |\n| b${n} | ${n * 3} |\n\n`,
    ].join('\n\n');
    if (markdown.length + section.length > length) return markdown.padEnd(length, 'The end. ');
    markdown += section;
  }
}
