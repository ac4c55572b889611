import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { gatewayWorld } from './setup.ts';

test('the real Copilot CLI gets a reply and a decision', async () => {
  const world = await gatewayWorld({ speed: 1 });
  const to = { target_user_id: world.ravi.id };
  const call = (tool, args) => ({ tool: `teams-msteams_${tool}`, args });
  const model = await startModel(({ toolResults }) => {
    const field = (index, name) => toolResults[index].match(new RegExp(`"${name}":\\s*"(.*?)"`))[1];
    const steps = [
      () => call('ask_user', { ...to, question: 'Colour?' }),
      () => {
        world.reply('blue');
        return call('get_user_reply', { ...to, request_id: field(0, 'request_id'), wait_seconds: 50 });
      },
      () => call('request_approval', { ...to, title: 'Paint', description: `In ${field(1, 'reply')}.` }),
      () => {
        world.sim.react(world.asked('In blue.').post, '👍', world.ravi);
        return call('get_approval', { approval_id: field(2, 'approval_id'), wait_seconds: 50 });
      },
      () => ({ text: `${field(1, 'reply')} is ${field(3, 'state')}` }),
    ];
    return steps[toolResults.length]();
  });
  onTestFinished(model.close);

  const { command, args, env } = world.commandLine(['--mcp']);
  const copilot = copilotEnv(model, world.root);
  world.write(
    '.copilot/mcp-config.json',
    JSON.stringify({ mcpServers: { teams: { type: 'local', command, args, env, tools: ['*'] } } }),
  );
  const { stdout } = await execa(
    copilotPath,
    ['-s', '--allow-tool', 'teams', '--disable-builtin-mcps', '-p', 'Paint it.'],
    {
      cwd: world.root,
      env: { PATH: process.env.PATH, ...copilot },
      extendEnv: false,
      stdin: 'ignore',
      timeout: 110_000,
    },
  );
  expect(stdout).toContain('blue is approved');
});
