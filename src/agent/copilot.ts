/** Denied whether or not they exist yet, because the rules are fixed when Copilot starts. A name matches at any depth. */
const SECRET_NAMES = [
  ...['env', 'envrc', 'pem', 'key', 'p8', 'ppk', 'pfx', 'p12', 'npmrc', 'netrc'].map((ending) => `*.${ending}`),
  ...['rsa', 'dsa', 'ecdsa', 'ed25519'].map((algorithm) => `id_${algorithm}*`),
  '_netrc',
  '.git-credentials',
];
const TEMPLATE_ENDINGS = ['example', 'sample', 'template', 'dist'];
const NAMES = SECRET_NAMES.join('|').replaceAll('.', '\\.').replaceAll('*', '[^/]*');
/** The source of a regular expression for the paths that the fixed rules deny. */
export const SECRET_PATH = `(^|/)(\\.squad/presence/.*|\\.env\\.(?!(${TEMPLATE_ENDINGS.join('|')})$)[^/]*|${NAMES})$`;
const COVERED = new RegExp(SECRET_PATH, 'i');
/** A `.cmd` shim takes 8,191 characters, after escaping. */
const MAX_LISTED_LENGTH = 1000;

/** What is appended to the user's `copilot` command. `secretFiles` are project-relative, with forward slashes. */
export function copilotFlags(secretFiles: string[]): string[] {
  const denied = [
    anyCase('.squad/presence/**'),
    anyOf(SECRET_NAMES.map(anyCase)),
    anyCase('.env.') + anythingBut(TEMPLATE_ENDINGS),
    ...listed(secretFiles.filter((file) => !COVERED.test(file))),
  ];
  const flags = ['--acp', ...denied.map((pattern) => `--deny-tool=read(${pattern})`)];
  // Copilot's search tools ignore deny rules. Without them it searches through the shell, which asks.
  return secretFiles.length > 0 ? [...flags, '--excluded-tools=grep,rg'] : flags;
}

/** The environment without the variables that let Copilot skip permission requests, or answer them itself. */
export function copilotEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const skipsRequests = /^COPILOT_(ALLOW_|ASSISTED_APPROVAL)/i;
  return Object.fromEntries(Object.entries(env).filter(([name]) => !skipsRequests.test(name)));
}

const anyOf = (patterns: string[]): string => `{${patterns.join(',')}}`;

/** Rules tell capitals apart, and the file systems of Windows and macOS do not. */
function anyCase(pattern: string): string {
  return pattern.replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`);
}

/** Rules have no exceptions, so this spells out each way in which a name can differ from all of the words. */
function anythingBut(words: string[]): string {
  const prefixes = new Set(words.flatMap((word) => [...word].map((_, length) => word.slice(0, length))));
  const differing = [...prefixes].flatMap((prefix) => {
    const next = words.filter((word) => word.startsWith(prefix)).map((word) => word[prefix.length]);
    return [prefix, `${prefix}[!${next.join('')}]*`].filter(Boolean);
  });
  return anyOf([...differing, ...words.map((word) => `${word}?*`)]);
}

/** Rules for files with ordinary names, such as the target of a linked `.env`. Too many deny every read. */
function listed(files: string[]): string[] {
  const patterns = files.map((file) => anyCase(file.replace(/[^\w./-]+/g, '*')));
  if (patterns.length === 0) return [];
  return [patterns.join().length > MAX_LISTED_LENGTH ? '*' : anyOf(patterns)];
}
