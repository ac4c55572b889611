import { execFileSync } from 'node:child_process';
import { existsSync, linkSync, readFileSync, symlinkSync, utimesSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { download, filesFolder, sweepFiles } from '../../src/presence/files/incoming.ts';
import { readOutgoing } from '../../src/presence/files/outgoing.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { startSimulator } from '../../src/simulator/simulator.ts';
import { Tokens } from '../../src/teams/auth/tokens.ts';
import { readSentFile } from '../../src/teams/bot/files.ts';
import { GraphClient } from '../../src/teams/graph/client.ts';
import { placeFile, readSharedFile } from '../../src/teams/graph/files.ts';
import { folderWith } from '../secrets/project.ts';
import { PNG, WITH_FILES } from './world.ts';

const PASSWORD = 'Maple-Kettle-71';

describe.skipIf(process.platform === 'win32')('what may be attached', () => {
  function outgoing(path) {
    const outside = folderWith({ 'private.txt': 'mine' });
    const root = folderWith({
      '.env': `DB_PASSWORD=${PASSWORD}\n`,
      'notes.md': `It is ${PASSWORD}, née secret.`,
      'dump.bin': Buffer.from(`\0\0\0${PASSWORD}`),
      'wide.md': Buffer.from(`\ufeff${PASSWORD}`, 'utf16le'),
      'out/my chart (1).png': PNG,
      '.git/packed-refs': 'refs',
      '.squad/presence.log': 'log',
      'empty.txt': '',
      'huge.zip': Buffer.alloc((10 << 20) + 1),
    });
    symlinkSync(outside, join(root, 'away'));
    symlinkSync(join(outside, 'private.txt'), join(root, 'link.txt'));
    symlinkSync('.env', join(root, 'harmless.md'));
    execFileSync('mkfifo', [join(root, 'pipe')]);
    return readOutgoing(root, path.replace('OUTSIDE', outside), new Secrets(root, {}));
  }

  test.each([
    ['.env', /holds a secret/],
    ['harmless.md', /holds a secret/],
    ['dump.bin', /holds a secret/],
    ['wide.md', /holds a secret/],
    ['OUTSIDE/private.txt', /working directory/],
    ['../missing', /working directory/],
    ['link.txt', /working directory/],
    ['away/private.txt', /working directory/],
    ['.git/packed-refs', /Git's own/],
    ['.squad/presence.log', /bridge's/],
    ['out', /not a file/],
    ['pipe', /not a file/],
    ['empty.txt', /empty/],
    ['missing', /ENOENT/],
    ['huge.zip', /10 MB/],
  ])('%s is refused', (path, why) => expect(outgoing(path)).rejects.toThrow(why));

  test('text is masked', async () => {
    expect((await outgoing('notes.md')).content.toString()).toBe('It is [secret], née secret.');
  });

  test('a picture goes byte for byte', async () => {
    expect(await outgoing('out/my chart (1).png')).toEqual({ name: 'my_chart_1_.png', content: PNG, masked: false });
  });
});

describe('through Graph', () => {
  async function signedIn() {
    const sim = await startSimulator({ throttle: false });
    onTestFinished(() => sim.close());
    const tokens = new Tokens(async () => ({ value: sim.token({ scopes: WITH_FILES }), expiresAt: Infinity }));
    const graph = new GraphClient(tokens, sim.url);
    const { colleague: from } = sim.people;
    const chat = sim.chatWith(from);
    const places = { channel: { kind: 'channel', ...sim.channel }, chat: { kind: 'chat', chatId: chat } };
    const read = ({ name, contentUrl: url }, where) => readSharedFile(graph, { name, url, by: from.id }, places[where]);
    return { sim, graph, from, chat, places, read };
  }

  test.each(['channel', 'chat'])('a file that its sender uploaded to the %s is read', async (where) => {
    const { sim, from, chat, read } = await signedIn();
    expect(await read(sim.file('a b.png', PNG, { from, ...(where === 'chat' && { chat }) }), where)).toEqual(PNG);
  });

  test.each([
    ['the owner’s own file', 'channel', ({ sim }) => sim.file('pay.csv', 'x', { folder: 'Private' })],
    ['the owner’s own file', 'chat', ({ sim }) => sim.file('pay.csv', 'x', { folder: 'Private' })],
    ['someone else’s file in the channel', 'channel', ({ sim }) => sim.file('a', 'x')],
    [
      'a file of another channel',
      'channel',
      ({ sim, from }) => sim.file('a', 'x', { from, channel: sim.addChannel() }),
    ],
    ['a file of a channel', 'chat', ({ sim, from }) => sim.file('a', 'x', { from })],
    ['a file of a chat', 'channel', ({ sim, from, chat }) => sim.file('a', 'x', { from, chat })],
    ['a link to no file', 'channel', ({ sim }) => ({ name: 'a', contentUrl: `${sim.url}/v1.0/me` })],
  ])('%s, named in a %s, is not fetched', async (_, where, attachment) => {
    const stage = await signedIn();
    await expect(stage.read(attachment(stage), where)).rejects.toThrow('only files that their sender uploaded');
    expect(stage.sim.requests.filter(({ path }) => /^\/sharepoint|\/me$/.test(path))).toEqual([]);
  });

  test('a file over the limit is not fetched', async () => {
    const { sim, from, read } = await signedIn();
    await expect(read(sim.file('a', Buffer.alloc((10 << 20) + 1), { from }), 'channel')).rejects.toThrow('10 MB');
    expect(sim.requests.filter(({ path }) => path.startsWith('/sharepoint'))).toEqual([]);
  });

  test('a file for a chat opens for its members, and for nobody else', async () => {
    const { sim, graph, from, places } = await signedIn();
    const { url } = await placeFile(graph, places.chat, { key: 'k', name: 'é.bin', size: 3 }, Buffer.from([0, 255, 1]));
    expect([...sim.drives.open(url, from).bytes]).toEqual([0, 255, 1]);
    expect(sim.drives.open(url, sim.addPerson())).toBeUndefined();
  });

  test('a picture that is too big for a post goes as a file', async () => {
    const { graph, places } = await signedIn();
    const content = Buffer.concat([PNG, Buffer.alloc(3_000_000)]);
    expect(await placeFile(graph, places.channel, { key: 'k', name: 'a.png' }, content)).toMatchObject({
      as: 'link',
      name: 'a-k.png',
    });
  });

  test('a bot follows a signed link to SharePoint alone', async () => {
    const { sim } = await signedIn();
    vi.stubEnv('TEAMS_PRESENCE_BOT_URL', '');
    onTestFinished(() => void vi.unstubAllEnvs());
    const file = { url: `${sim.url}/x.sharepoint.com`, signed: true };
    await expect(readSentFile(file, { kind: 'chat', chatId: 'a:1' })).rejects.toThrow('does not lead to SharePoint');
    expect(sim.requests).toEqual([]);
  });
});

describe('downloads', () => {
  const address = { kind: 'chat', chatId: 'a:1' };
  const source = { file: async ({ url }) => Buffer.from(url) };
  const save = (state, ...names) =>
    download(
      source,
      state,
      address,
      names.map((name, n) => ({ name, url: `link ${n}` })),
    );

  test.skipIf(process.platform === 'win32')('a second download never writes into the copy that is in use', async () => {
    const state = folderWith({});
    const { paths } = await save(state, 'a.log');
    linkSync(paths[0], join(state, 'in use'));
    await download({ file: async () => Buffer.from('newer') }, state, address, [{ name: 'a.log', url: 'link 0' }]);
    expect([join(state, 'in use'), ...paths].map((path) => readFileSync(path, 'utf8'))).toEqual(['link 0', 'newer']);
  });

  test.each(['../../x', '/etc/x', '..\\..\\x', '..', 'C:x', 'NUL', 'a\nb', '$(x) `y`', 'AGENTS.md', '名'.repeat(400)])(
    'the name %j chooses no path',
    async (name) => {
      const state = folderWith({});
      const [path] = (await save(state, name)).paths;
      expect(dirname(path)).toBe(filesFolder(state, address));
      expect(basename(path)).toMatch(/^\w{8}-[\p{L}\w.-]*$/u);
    },
  );

  test('five are taken, also of one name, and the sixth is named', async () => {
    const { paths, unreadable } = await save(folderWith({}), 'a', 'a', 'a', 'a', 'a', 'sixth');
    expect(paths.map((path) => readFileSync(path, 'utf8'))).toEqual([0, 1, 2, 3, 4].map((n) => `link ${n}`));
    expect(unreadable).toEqual(['sixth (I take 5 files at a time. Send it in another message)']);
  });

  test('are removed after a week', async () => {
    const state = folderWith({});
    const { paths } = await save(state, 'old', 'recent');
    const daysAgo = (days) => Array(2).fill(new Date(Date.now() - days * 86_400_000));
    utimesSync(paths[0], ...daysAgo(8));
    utimesSync(paths[1], ...daysAgo(6));
    await sweepFiles(state);
    expect(paths.map(existsSync)).toEqual([false, true]);
  });
});
