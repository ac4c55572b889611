/** A failure that a person can act on. It is shown with its hint, and never with a stack trace. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }
}

/** What happened and, where it is known, what to do. */
export function explain(error: unknown): string {
  if (error instanceof Problem && error.hint) return `${error.message} ${error.hint}`;
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as ENOENT. */
export function codeOf(error: unknown): unknown {
  return (error as { code?: unknown } | null | undefined)?.code;
}
