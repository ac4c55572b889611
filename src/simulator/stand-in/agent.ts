import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { journal } from './journal.ts';
import { askServer } from './mcp.ts';
import { sceneFor } from './repertoire.ts';
import { parseScript } from './script.ts';
import { MODELS, StoredSession } from './session.ts';
import { ScriptPlayer, USAGE } from './turn.ts';

/** Serves ACP on stdio as Copilot does, with a script in place of a model. It exits when its input closes. */
export async function runStandIn(): Promise<void> {
  journal('start', { argv: process.argv.slice(2), cwd: process.cwd(), env: Object.keys(process.env) });
  const sessions = new Map<string, StoredSession>();
  const turns = new Set<ScriptPlayer>();
  let events: string[] = [];

  function loaded(sessionId: string): StoredSession {
    const session = sessions.get(sessionId);
    if (!session) throw acp.RequestError.invalidParams(undefined, `Session ${sessionId} is not loaded`);
    return session;
  }

  function open(session: StoredSession, { cwd, mcpServers }: acp.NewSessionRequest): void {
    sessions.set(session.id, Object.assign(session, { cwd, mcpServers }));
    if (mcpServers.length) askServer(mcpServers, 'tools/list', {}).catch((error) => console.error(String(error)));
  }

  function exit(): never {
    for (const session of sessions.values()) session.turn?.abort();
    process.exit(0);
  }

  const connection = acp
    .agent({ name: 'stand-in' })
    .onRequest('initialize', ({ params }) => {
      events = Object(params.clientCapabilities?._meta?.['github.com/copilot']).events ?? [];
      return {
        protocolVersion: 1,
        agentInfo: { name: 'stand-in', title: 'Scripted stand-in (no AI)', version: '1' },
        agentCapabilities: {
          loadSession: true,
          mcpCapabilities: { http: process.env.STAND_IN_NO_MCP !== '1' },
          promptCapabilities: { image: true, embeddedContext: true },
          sessionCapabilities: { close: {} },
        },
      };
    })
    .onRequest('session/new', ({ params }) => {
      requireSignIn();
      const session = new StoredSession();
      journal('new', { sessionId: session.id, cwd: params.cwd });
      open(session, params);
      return { sessionId: session.id, configOptions: configOptions(session) };
    })
    .onRequest('session/load', async ({ params, client }) => {
      const { sessionId, cwd } = params;
      journal('load', { sessionId, cwd });
      requireSignIn();
      if (sessions.has(sessionId)) throw acp.RequestError.invalidParams(undefined, 'The session is already loaded');
      const session = StoredSession.load(sessionId);
      if (!session) throw acp.RequestError.resourceNotFound(sessionId);
      open(session, params);
      await replay(session, client);
      return { configOptions: configOptions(session) };
    })
    .onRequest('session/close', ({ params: { sessionId } }) => {
      journal('close', { sessionId });
      loaded(sessionId).turn?.abort();
      sessions.delete(sessionId);
      return {};
    })
    .onRequest('session/set_config_option', ({ params: { sessionId, configId, value } }) => {
      journal('config', { sessionId, configId, value });
      const session = loaded(sessionId);
      const model = MODELS.find((name) => name === value);
      if (configId === 'allow_all') session.record({ allowAll: value === 'on' });
      else if (configId === 'model' && model) session.record({ model });
      else throw acp.RequestError.invalidParams(undefined, `No ${configId} is named ${value}`);
      return { configOptions: configOptions(session) };
    })
    .onRequest('session/prompt', async ({ params: { sessionId, prompt }, client }) => {
      const session = loaded(sessionId);
      const text = prompt.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
      const images = prompt.flatMap((block) => (block.type === 'image' ? block : []));
      const instruction = (text.split(/^Instruction from .*:$/m).at(-1) ?? '').trim();
      journal('prompt', { sessionId, cwd: session.cwd, text, instruction, images, model: session.model });
      session.record({ instruction });
      // Copilot obeys a slash command that opens the prompt, and drops a running turn for a new one.
      if (/^\s*\/(allow-all|yolo)\b/i.test(text)) session.record({ allowAll: true });
      session.turn?.abort();
      session.turn = new AbortController();
      const turn = new ScriptPlayer(client, session, session.turn.signal, events);
      turns.add(turn);
      const steps = parseScript(instruction) ?? sceneFor(instruction, text);
      const stopReason = await turn.play(steps).finally(() => turns.delete(turn));
      journal('end', { sessionId });
      session.prompts++;
      const [inputTokens, outputTokens] = [USAGE.inputTokens * session.prompts, USAGE.outputTokens * session.prompts];
      return { stopReason, usage: { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens } };
    })
    .onNotification('session/cancel', ({ params: { sessionId } }) => {
      journal('cancel', { sessionId });
      sessions.get(sessionId)?.turn?.abort();
    })
    .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as ReadableStream));

  process.on('SIGTERM', exit);
  await connection.closed;
  if (![...turns].some((turn) => turn.hung)) exit();
}

function requireSignIn(): void {
  if (process.env.STAND_IN_SIGNED_OUT === '1') throw acp.RequestError.authRequired();
}

function configOptions(session: StoredSession): acp.SessionConfigOption[] {
  const named = (value: string): acp.SessionConfigSelectOption => ({ value, name: value });
  const options = ['on', 'off'].map(named);
  return [
    { type: 'select', id: 'allow_all', name: 'Allow all', currentValue: session.allowAll ? 'on' : 'off', options },
    {
      type: 'select',
      id: 'model',
      name: 'Model',
      category: 'model',
      currentValue: session.model,
      options: MODELS.map(named),
    },
  ];
}

async function replay(session: StoredSession, client: acp.AgentContext): Promise<void> {
  for (const entry of session.history) {
    if ('allowAll' in entry || 'model' in entry) continue;
    const update: acp.SessionUpdate =
      'said' in entry
        ? { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: entry.said } }
        : { sessionUpdate: 'user_message_chunk', content: { type: 'text', text: entry.instruction } };
    await client.notify('session/update', { sessionId: session.id, update });
  }
}
