import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

/** What an app registration with the documented permissions is given. */
export const APP_SCOPES = [
  'User.Read',
  'User.ReadBasic.All',
  'Chat.ReadWrite',
  'ChannelMessage.Send',
  'ChannelMessage.Read.All',
];

/** Starts `--mcp` in a world, behind the official client, which checks each result against its output schema. */
export async function connectTo(world, env = {}) {
  const transport = new StdioClientTransport({ ...world.commandLine(['--mcp'], env), stderr: 'pipe' });
  const client = new Client({ name: 'test', version: '1' });
  const faults = [];
  const output = { stderr: '' };
  client.onerror = (error) => faults.push(error);
  transport.stderr.on('data', (text) => (output.stderr += text));
  await client.connect(transport);
  const { tools } = await client.listTools();
  return {
    tools,
    faults,
    output,
    close: () => client.close(),
    async call(name, args = {}, options = {}) {
      const result = await client.callTool({ name: `msteams_${name}`, arguments: args }, options);
      if (result.isError) throw new Error(result.content[0].text);
      return result.structuredContent;
    },
    kill() {
      const closed = new Promise((resolve) => (client.onclose = resolve));
      process.kill(transport.pid, 'SIGKILL');
      return closed;
    },
  };
}
