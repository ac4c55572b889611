import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import { readIfPresent } from '../../runtime/files.ts';
import { CopilotHome } from './home.ts';
import * as settings from './settings.ts';

/**
 * The home for a folder whose files the agent edits unasked. A server that started there could run those files, so
 * this home trusts no folder, and has neither the owner's local MCP servers nor their language servers.
 */
export class WorktreeHome extends CopilotHome {
  override write(name: string, text: string): void {
    if (name === 'lsp-config.json') return;
    if (!['config.json', 'settings.json', 'mcp-config.json'].includes(name)) return super.write(name, text);
    const { trustedFolders: _new, trusted_folders: _old, ...kept } = parse(text) ?? {};
    const remote = Object.entries(kept.mcpServers ?? {}).filter(([, server]) => !Object(server).command);
    super.write(name, JSON.stringify(name === 'mcp-config.json' ? { mcpServers: Object.fromEntries(remote) } : kept));
  }

  /** The sessions stay, as they are only linked. */
  remove(): void {
    rmSync(this.path, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Whether Copilot would start a hook or a server in this folder. Any of them may run a file of the folder's. */
export function startsPrograms(argv: string[], { owners, root }: CopilotHome, { inTerminal = false } = {}): boolean {
  const tops = [...new Set([root, settings.repositoryTop(root)])];
  const inProject = (...names: string[]): string[] => tops.flatMap((top) => names.map((name) => join(top, name)));
  const plugins = settings.pluginsOf(argv, owners, root).flatMap(({ cache_path }) => cache_path ?? []);
  const agents = [owners, ...plugins, ...inProject('.github', '.claude')].map((folder) => join(folder, 'agents'));
  const tables = [...settings.userSettingsFiles(owners), ...settings.projectSettingsFiles(root)]
    .map((path) => settings.readSettings(path).hooks ?? {})
    .concat(plugins.flatMap(settings.pluginHooks));
  const says = (pattern: RegExp) => (path: string) => pattern.test(readIfPresent(path) ?? '');
  // What a `WorktreeHome` leaves out, or starts only in a trusted folder.
  const servers = [
    join(owners, 'mcp-config.json'),
    join(owners, 'lsp-config.json'),
    ...inProject('.mcp.json', '.lsp.json', '.github/mcp.json', '.github/lsp.json', '.vscode/mcp.json'),
  ];
  const extensions = [owners, ...inProject('.github')].map((folder) => join(folder, 'extensions'));
  return (
    (inTerminal && (servers.some(says(/"command"/)) || filesIn(extensions, /\.\w?js$/).length > 0)) ||
    argv.some((word) => /^--(add-dir|additional-mcp-config)/.test(word)) ||
    tables.some((table) => Object.keys(table).length > 0) ||
    filesIn([join(owners, 'hooks'), ...inProject('.github/hooks')], /\.json$/i).length > 0 ||
    filesIn(agents, /\.md$/i).some(says(/^\s*["']?(hooks|mcp-?servers)["']?\s*:/im)) ||
    filesIn(plugins, /(mcp|lsp|plugin)[\w-]*\.json$/i).some(says(/"(command|mcpServers|lspServers)"/))
  );
}

const filesIn = (folders: string[], pattern: RegExp): string[] =>
  folders.filter(existsSync).flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((name) => pattern.test(name))
      .map((name) => join(folder, name)),
  );
