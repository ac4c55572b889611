import assert from 'node:assert';
import { realpath } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { LruMap } from '../../runtime/cache.ts';
import { pathWithin } from '../../runtime/files.ts';
import { SECOND } from '../../runtime/time.ts';
import { mayHoldSecrets } from '../../secrets/formats.ts';
import { asLines, blobsOf, entriesOf, GIT_OVERRIDES, git, gitBytes, nulSeparated } from '../git.ts';
import { assertFilesPrintable, exists, forEach, type Place } from './files.ts';

/** One version of a file. With no id, it is the one in the working tree. */
export interface Version {
  /** From the top of the repository. */
  name: string;
  id: string | null;
}

/** Settings, as `key=value`, with which a command that only reads would start a program, fetch, or show more. */
const UNSAFE_SETTINGS = [
  /^core\.fsmonitor=(?!(?:false|true|)$)/,
  /^(?:diff\.external|extensions\.partialclone|remote\..*\.promisor|hook\..*)=/s,
  /^(?:log\.showsignature|status\.submodulesummary)=(?!false$)/,
  /^diff\.submodule=(?!short$)/,
  /^log\.diffmerges=r/,
  /^(?:format\.pretty|pretty\..*)=.*%[-+ ]?G/s,
  /^(?:branch|tag)\.sort=.*signature/,
];
const UNSAFE_VARIABLE = /^GIT_(?:EXTERNAL_DIFF|TRACE|DIR$|WORK_TREE|INDEX_FILE|CONFIG$)/;
const MAX_BYTES = 32_000_000;
const MAX_OBJECTS = 20_000;
/** Whether a blob under a name holds a secret, which never changes. */
const verdicts = new LruMap<boolean>(5000);

/** The repository that a git command would use, once its settings are known to start nothing. */
export class Repository {
  private constructor(
    readonly place: Place,
    private readonly top: string,
    private readonly settings: string[],
  ) {}

  static async open(place: Place): Promise<Repository> {
    assert(!Object.keys(place.env).some((name) => UNSAFE_VARIABLE.test(name)), 'the environment redirects git');
    const [top, config] = await Promise.all([
      git(place.cwd, ['rev-parse', '--show-toplevel'], place).then((path) => realpath(path)),
      git(place.cwd, ['config', '-z', '--list'], place),
    ]);
    assert(pathWithin(top, place.cwd) !== null, 'the working tree is elsewhere');
    const settings = entriesOf(config)
      .slice(0, -GIT_OVERRIDES.length)
      .map((entry) => (entry.includes('\n') ? entry.replace('\n', '=') : `${entry}=true`));
    assert(!settings.some((one) => UNSAFE_SETTINGS.some((unsafe) => unsafe.test(one))), 'a setting starts a program');
    assert(!place.terminal || !settings.some((one) => /^(?:core\.pager=|pager\.)/.test(one)), 'a pager would start');
    return new Repository(place, top, settings);
  }

  async run(args: string[], input?: string, folder = this.place.cwd): Promise<string> {
    this.place.signal.throwIfAborted();
    const output = await git(folder, args, { env: this.place.env, input, deadlineMs: 10 * SECOND });
    assert(!output.includes('\uFFFD'), 'a name is not UTF-8');
    return output;
  }

  /** The entries of the index: all of them, or those that `paths` name from the shell's folder. */
  async indexed(paths = [':/']): Promise<(Version & { isSubmodule: boolean })[]> {
    return entriesOf(await this.run(['ls-files', '-z', '--stage', '--full-name', '--', ...paths])).map((entry) => {
      const [, mode, id = '', name = ''] = /^(\d+) (\w+) \d\t(.*)$/s.exec(entry) ?? [];
      return { name, id, isSubmodule: mode === '160000' };
    });
  }

  /** Comparing the working tree with the index starts no hook or filter, here or in a submodule. */
  async assertComparable(): Promise<void> {
    const configured = this.settings.findLast((one) => one.startsWith('core.hookspath='))?.replace(/^[^=]*=/, '');
    assert(!/^[~%]/.test(configured ?? ''), 'the hooks are elsewhere');
    const own = resolve(this.place.cwd, await this.run(['rev-parse', '--git-common-dir']), 'hooks');
    assert(!(await exists(resolve(this.top, configured ?? own, 'post-index-change'))), 'a hook would run');
    const entries = await this.indexed();
    await this.#assertNoDriver('filter', entries);
    for (const { name } of entries.filter(({ isSubmodule }) => isSubmodule)) {
      const cwd = join(this.top, name);
      if (!(await exists(join(cwd, '.git')))) continue;
      const submodule = await Repository.open({ ...this.place, cwd });
      assert(submodule.top !== this.top, `${name} is no repository`);
      await submodule.assertComparable();
    }
  }

  /** A driver is often set up for every repository, as Git for Windows does. It runs only for files that name it. */
  async #assertNoDriver(attribute: 'filter' | 'diff', files: Version[]): Promise<void> {
    const setting =
      attribute === 'diff' ? /^diff\.(.*?)\.(?:command|textconv)=/s : /^filter\.(.*?)\.(?:clean|smudge|process)=/s;
    const drivers = this.settings.flatMap((one) => setting.exec(one)?.[1] ?? []);
    if (drivers.length === 0) return;
    assert(!drivers.includes('default'), 'a driver runs for every file');
    const input = nulSeparated(files.map(({ name }) => name));
    const fields = entriesOf(await this.run(['check-attr', '-z', '--stdin', attribute], input, this.top));
    assert(!fields.some((value, index) => index % 3 === 2 && drivers.includes(value)), 'a driver would run');
  }

  /** Showing these versions starts no program, and none is or was a secret file. */
  async assertPrintable(versions: Version[]): Promise<void> {
    await this.#assertNoDriver('diff', versions);
    const paths = [...new Set(versions.map(({ name }) => join(this.top, name)))];
    await assertFilesPrintable(paths, this.place);
    const keyOf = ({ id, name }: Version): string => `${id} ${name}`;
    assert(!versions.some((one) => verdicts.get(keyOf(one))), 'a version holds a secret');
    const unknown = versions.filter((one) => one.id && mayHoldSecrets(one.name) && !verdicts.has(keyOf(one)));
    const blobs = [...new Map(unknown.map((one) => [keyOf(one), one])).values()];
    const texts = await this.#textsOf(asLines(blobs.flatMap(({ id }) => id ?? [])));
    await forEach([...blobs.entries()], this.place, async ([index, blob]) => {
      const secret = await this.place.secrets.holdsSecret(blob.name, texts[index] ?? '');
      verdicts.set(keyOf(blob), secret);
      assert(!secret, `${blob.name} held a secret`);
    });
  }

  /** The same for every file that git has stored. One that nothing names any more is judged as a `.env` file. */
  async assertAllPrintable(): Promise<void> {
    const counts = (await this.run(['count-objects', '-v'])).match(/(?<=^(?:count|in-pack): )\d+/gm) ?? [];
    assert(counts.reduce((sum, one) => sum + Number(one), 0) < MAX_OBJECTS, 'too much history to read');
    const named = await this.run(['rev-list', '--objects', '--all', '--reflog', '--indexed-objects']);
    const names = new Map(named.split('\n').map((line) => [line.split(' ')[0], line.replace(/^\w+ ?/, '')]));
    const stored = await this.run(['cat-file', '--batch-all-objects', '--batch-check']);
    const ids = stored.match(/^\w+(?= blob )/gm) ?? [];
    await this.assertPrintable(ids.map((id) => ({ id, name: names.get(id) || `${id}/.env` })));
  }

  async #textsOf(input: string): Promise<string[]> {
    if (!input) return [];
    const sizes = (await this.run(['cat-file', '--batch-check=%(objectsize)'], input)).split('\n').map(Number);
    assert(sizes.reduce((sum, size) => sum + size) < MAX_BYTES, 'too much history to read');
    return blobsOf(await gitBytes(this.top, ['cat-file', '--batch'], { env: this.place.env, input }));
  }
}
