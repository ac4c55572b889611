import { codeOf, explain, Problem } from '../runtime/problem.ts';
import { printable } from '../runtime/words.ts';
import { tellStarter } from './process.ts';

const DISK_HINTS: Record<string, string> = {
  ENOSPC: '. The disk is full. Free some disk space, then start again.',
  EDQUOT: '. Your disk quota is used up. Free some disk space, then start again.',
  mkdir: '. That disk is read-only or full, and I must write there. Put that right, then start again.',
  EROFS: '. That disk is read-only, and I must write there. Mount it writable, then start again.',
};

/** Runs the command line, and ends the process when the command's promise settles. */
export async function main(): Promise<void> {
  // A reader that has gone, such as `head` or a closed terminal, is no reason to stop halfway.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  process.on('uncaughtException', (error) => void fail(error).then(exit));
  await dispatch(process.argv.slice(2).join(' ')).catch(fail);
  await exit();
}

/** Monitors call `--status` all day, and loading the parser would add a fifth to its time. */
async function dispatch(args: string): Promise<void> {
  if (/^--status( --json)?$/.test(args)) (await import('./status.ts')).status(args.endsWith('--json'));
  else await (await import('./program.ts')).program().parseAsync();
}

async function fail(error: unknown): Promise<void> {
  process.exitCode = 1;
  const expected = error instanceof Problem || (error instanceof Error && 'syscall' in error);
  // A recursive mkdir hides its real cause behind ENOENT.
  const hidden = codeOf(error) === 'ENOENT' && (error as NodeJS.ErrnoException).syscall === 'mkdir';
  const hint = DISK_HINTS[hidden ? 'mkdir' : String(codeOf(error))] ?? '';
  const failed = printable(expected ? explain(error) + hint : String((error as Error)?.stack ?? error));
  if (!(await tellStarter({ failed }))) console.error(failed);
}

/** A call that still hangs must not keep us alive, but output on its way must arrive. */
async function exit(): Promise<void> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}
