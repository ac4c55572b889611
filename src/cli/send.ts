import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { findRoot, scratchProject, secretsRoot } from '../config/project.ts';
import { codeOf, explain } from '../runtime/problem.ts';
import { requireProxyUrls } from '../runtime/proxy.ts';
import { printable } from '../runtime/words.ts';
import { Secrets } from '../secrets/secrets.ts';
import { labelOf, type NoteDraft } from '../send/draft.ts';
import { passGate } from '../send/gate.ts';
import { type InputOptions, readInput } from '../send/input.ts';
import { Model } from '../send/model.ts';
import { graphNotes, MAY_HAVE_ARRIVED, type Notes } from '../send/notes.ts';
import { Records, type RunRecord } from '../send/records.ts';
import { findTeamsServer, loadProjectSettings, loadSettings } from '../send/settings.ts';
import { graphTokens, type SignIn } from '../teams/auth/sign-in.ts';
import { GraphClient } from '../teams/graph/client.ts';
import { markDraft } from '../teams/graph/drafts.ts';
import { graphTeams } from '../teams/graph/graph-teams.ts';
import type { Block } from '../teams/post.ts';
import { readBody } from '../teams/text/read.ts';
import { renderBlocks } from '../teams/text/render.ts';
import { stopOnSignals } from './process.ts';

interface SendOptions extends InputOptions {
  dryRun?: boolean;
  json?: boolean;
  tone?: string;
  codexModel?: string;
  via?: string;
}

interface Run {
  root: string;
  scratch: string;
  secrets: Secrets;
  records: Records;
  signal: AbortSignal;
  progress(line: string): void;
}

type RunResult = Pick<RunRecord, 'status' | 'detail'>;

const EXIT_CODES = { sent: 0, dry_run: 0, failed: 1, rejected: 2 };

export async function send(words: string[], options: SendOptions): Promise<void> {
  const { signal } = stopOnSignals();
  const root = findRoot();
  const secrets = await Secrets.scanned(secretsRoot(), process.env);
  const records = new Records(root, (text) => secrets.mask(text));
  const progress = (line: string): void => console.error(printable(secrets.mask(line)));
  const scratch = mkdtempSync(join(tmpdir(), 'teams-presence-send-'));

  let unconfirmed = false;
  const ending = await attempt(words, options, { root, scratch, secrets, records, signal, progress }).catch(
    (error: unknown): RunResult => {
      unconfirmed = codeOf(error) === 'unconfirmed';
      return { status: 'failed', detail: signal.aborted && !unconfirmed ? 'The run was interrupted.' : explain(error) };
    },
  );
  try {
    records.update(ending);
    rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  } catch (error) {
    // The exit code must still say whether the message went out.
    if (explain(error) !== ending.detail) progress(explain(error));
  }
  process.exitCode = EXIT_CODES[ending.status];
  if (options.json) console.log(JSON.stringify(records.history, null, 2));
  else report(records, unconfirmed);
}

async function attempt(words: string[], options: SendOptions, run: Run): Promise<RunResult> {
  const { root, records, signal, progress } = run;
  records.begin();
  const input = await readInput(words, options, signal);
  const given = { tone: options.tone, codex_model: options.codexModel, delivery: options.via };
  const settings = await loadSettings(root, given, signal);
  const server = settings.delivery === 'mcp' && !options.dryRun ? await findTeamsServer(root, signal) : null;
  const { copilot, signIn } = loadProjectSettings();

  const emptyFolder = join(run.scratch, 'model');
  mkdirSync(emptyFolder);
  const model = new Model(copilot, settings, emptyFolder, signal, progress);
  const mask = (text: string): string => run.secrets.mask(text);
  const result = await passGate(input, { model, records, mask, tone: settings.tone, progress });
  if ('rejected' in result) return { status: 'rejected', detail: result.rejected };
  if (options.dryRun) return { status: 'dry_run', detail: null };

  progress('Sending to your notes…');
  const notes = server
    ? await (await import('../send/mcp-notes.ts')).mcpNotes(server, signIn.tenantId, signal)
    : await openGraph(signIn, run);
  await run.secrets.refresh();
  return deliver(result.approved, notes, run).finally(() => notes.close());
}

/** On a store that goes with the run: no other process can find a post of ours, and we adopt none of theirs. */
async function openGraph(signIn: SignIn, { scratch, secrets, signal, progress }: Run): Promise<Notes> {
  const { openCore } = await import('./core.ts');
  requireProxyUrls();
  // With no team to look for, the run stays in the tenant where it began.
  const graph = new GraphClient(graphTokens(signIn, async () => false));
  const home = { project: scratchProject(scratch), config: null, connection: { graph, teams: graphTeams(graph) } };
  const retrying = (error: Error | null): void => void (error && progress(`${explain(error)} Trying again…`));
  return graphNotes(await openCore(home, secrets, () => undefined, retrying), signal);
}

async function deliver(draft: NoteDraft, notes: Notes, { records, signal }: Run): Promise<RunResult> {
  signal.throwIfAborted();
  records.update({ detail: `The run ended while it was sending. ${MAY_HAVE_ARRIVED}` });
  const wordsOf = (block: Block): string => readBody(renderBlocks([block]), 'html').text;
  const words = wordsOf(draft.block);
  markDraft(words);
  const id = await notes.post(draft.block, { forwardable: true });
  try {
    records.update({ status: 'sent', teams_message_id: id, detail: null });
    markDraft(words, id);
    // An MCP server posts it with no signature.
    markDraft(wordsOf(labelOf(draft)));
    await notes.post(labelOf(draft), { forwardable: false });
    return { status: 'sent', detail: null };
  } catch (error) {
    return { status: 'sent', detail: `The note that says whom it is for may be missing: ${explain(error)}` };
  }
}

function report({ history, path }: Records, unconfirmed: boolean): void {
  const { status, detail, intended_recipient: to, message_html: html } = history;
  if (html) console.log(printable(`\n${readBody(html, 'html').text.replace(/^/gm, '  ')}\n`));
  const outcome = {
    sent: `Sent to your notes in Teams. Forward it to ${to}.`,
    dry_run: `Approved for ${to}. Not sent, because this is a dry run.`,
    rejected: 'Rejected, and not sent:',
    failed: unconfirmed ? 'Not confirmed.' : 'Failed, and not sent.',
  }[status];
  const print = EXIT_CODES[status] ? console.error : console.log;
  print(printable(`${outcome} ${detail ?? ''}`.trim()));
  if (existsSync(path)) print(`Record: ${relative(process.cwd(), path)}`);
}
