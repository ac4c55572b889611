import { readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { basename, isAbsolute, join, relative, sep } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

const SKIPPED_FOLDERS = new Set(['.git', 'node_modules', '.venv', 'venv', '__pycache__']);
const TEMPLATE = /(^|[._-])(example|sample|template|tmpl|tpl|dist)([._-]|$)/i;
const ENV_FILE = /^\.env\.|\.env$|^\.envrc$/i;
const ALWAYS_SECRET = /^id_(rsa|dsa|ecdsa|ed25519)(_sk)?$|\.(pfx|p12)$/i;
/** Files that are secret only if they hold a match: certificates and registry settings have the same names. */
const SECRET_IF: [name: RegExp, content: RegExp][] = [
  [/\.(pem|key|p8|ppk)$|^id_(rsa|dsa|ecdsa|ed25519)/i, /PRIVATE KEY(?: BLOCK)?-----|^PuTTY-User-Key-File/m],
  [/^\.npmrc$/i, /_(?:authToken|auth|password)[ \t]*=[ \t]*["']?(?!\$\{)[^\s"']/i],
  [/^[._]netrc$/i, /\bpassword\s/],
  [/^\.git-credentials$/i, /@/],
];
const MAX_FILE_BYTES = 1_000_000;
/** File systems round their times, some to 2 s, so a change this recent may yet be followed by one that looks the same. */
const SETTLING_MS = 2000;

interface Folder {
  folders: string[];
  candidates: string[];
}

interface Cached<Value> {
  changedAt: number | null;
  value: Value;
}

/** Finds a project's secret files, reading again only the folders and files that have changed. */
export class SecretFiles {
  private readonly root: string;
  private readonly onRead: (text: string) => void;
  private readonly folders = new Map<string, Cached<Folder>>();
  private readonly verdicts = new Map<string, Cached<boolean>>();

  constructor(root: string, onRead: (text: string) => void) {
    this.root = root;
    this.onRead = onRead;
  }

  /** Project-relative paths with forward slashes, sorted. */
  find(): string[] {
    const found = new Set<string>();
    const pending = [this.root];
    for (let path = pending.pop(); path !== undefined; path = pending.pop()) {
      const folder = cached(this.folders, path, listFolder);
      for (const child of folder?.folders ?? []) pending.push(child);
      for (const file of folder?.candidates ?? []) {
        if (!cached(this.verdicts, file, (_, stats) => this.examine(file, stats))) continue;
        found.add(relative(this.root, file));
        // What a secret's link points to is the same secret under another name.
        const target = attempt(() => relative(realpathSync(this.root), realpathSync(file)));
        if (target && !target.startsWith(`..${sep}`) && !isAbsolute(target)) found.add(target);
      }
    }
    return [...found].map((path) => path.replaceAll(sep, '/')).sort();
  }

  private examine(path: string, stats: Stats): boolean {
    if (stats.isDirectory()) return false;
    const name = basename(path);
    // Password managers serve `.env` through a pipe, and reading one would block.
    const readable = stats.isFile() && stats.size <= MAX_FILE_BYTES;
    const text = (readable && attempt(() => decode(readFileSync(path)))) || '';
    const secret = isSecretByName(name) || SECRET_IF.some(([names, content]) => names.test(name) && content.test(text));
    if (secret) this.onRead(text);
    return secret;
  }
}

const isSecretByName = (name: string): boolean =>
  ALWAYS_SECRET.test(name) || (ENV_FILE.test(name) && !TEMPLATE.test(name));

function listFolder(path: string): Folder {
  const folder: Folder = { folders: [], candidates: [] };
  for (const entry of attempt(() => readdirSync(path, { withFileTypes: true })) ?? []) {
    const { name } = entry;
    if (entry.isDirectory()) {
      if (!SKIPPED_FOLDERS.has(name)) folder.folders.push(join(path, name));
    } else if (isSecretByName(name) || SECRET_IF.some(([names]) => names.test(name))) {
      folder.candidates.push(join(path, name));
    }
  }
  return folder;
}

function cached<Value>(
  cache: Map<string, Cached<Value>>,
  path: string,
  load: (path: string, stats: Stats) => Value,
): Value | undefined {
  const stats = attempt(() => statSync(path));
  if (!stats) return undefined;
  // Unpacking an archive sets the modification time back, but not the change time.
  const changedAt = Math.max(stats.mtimeMs, stats.ctimeMs);
  const known = cache.get(path);
  if (known?.changedAt === changedAt) return known.value;
  const settled = Date.now() - changedAt > SETTLING_MS;
  const value = load(path, stats);
  cache.set(path, { changedAt: settled ? changedAt : null, value });
  return value;
}

/** What has just vanished, or is closed to us, is also out of the agent's reach. */
function attempt<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** PowerShell writes UTF-16, and its `>>` appends it to a UTF-8 file with no byte order mark. */
function decode(bytes: Buffer): string {
  return legacyHookDecode(bytes).replaceAll('\0', '');
}
