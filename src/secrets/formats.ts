import { basename } from 'node:path';
import { parse } from 'dotenv';
import {
  type FoundSecret,
  isPlainSetting,
  isRandom,
  namedSecrets,
  type SettingPlace,
  shapedSecrets,
} from './values.ts';

type Setting = [name: string, value: string];

const SOURCE =
  /\.(?:[cm]?[jt]sx?|py[ic]?|rb|php|go|rs|java|kt|scala|swift|[ch](?:pp|xx|c)?|mm?|cs|fs|vb|dart|lua|pl|r|exs?|erl|hs|clj|vue|svelte|astro|css|s[ac]ss|less|html?|cshtml|razor|md|mdx|rst|adoc|tex|map|snap|proto|graphql)(?:\.(?:ejs|hbs|j2|jinja|tmpl|in|bak|orig|old)|~)?$/i;
const MEDIA =
  /\.(?:png|jpe?g|gif|webp|avif|ico|svg|pdf|woff2?|[ot]tf|mp[34]|mov|wav|zip|t?gz|xz|7z|jar|class|dll|exe|so|dylib|[oa]|wasm|node|pack|idx)$/i;
/** Settings that are written as a program, such as `wp-config.php` and `local_settings.py`. */
const CONFIG_AS_CODE =
  /(?:^|[._-])(?:config|conf|settings|secrets?|credentials|env|environment)(?:[._-](?:local|dev|prod|production|inc))?\.(?:[cm]?[jt]s|py|rb|php|exs)(?:\.(?:bak|orig|old)|~)?$/i;
/** The same by where they are kept, as Laravel, Django, Rails and node-config do. */
const IN_CONFIG_FOLDER = /(?:(?:^|(?<!src)[\\/])(?:config|settings)[\\/][\w.-]+|knexfile)\.(?:[cm]?js|py|rb|php|exs)$/;
/** Languages in which a literal is always quoted, so that a bare value is a reference. */
const QUOTES_LITERALS = /\.(?:bicep|tf|kts|gradle)$/i;
const DOTENV = /^\.env(?:rc)?(?![a-z])|\.env$|^\.(?:dev\.vars|flaskenv|localConfigs)/i;
const TEMPLATE = /(?:^|[._-])(?:example|sample|template|tmpl|tpl|dist|schema)(?:[._-]|$)/i;
const TRANSLATION =
  /(?:^|[\\/._-])(?:i18n|l10n|intl|locales?|langs?|languages|translations?|messages|strings|nls)[\\/._-]|\.(?:po|resx|arb|xlf)$|(?:^|[\\/])(?!db|ci|qa)[a-z]{2}(?:[_-][A-Z]{2})?\.(?:json|ya?ml)$/;
/** Binary, so only the name tells. */
export const KEY_STORE = /\.(?:pfx|p12|jks|keystore|kdbx)$/i;

export const isDotenv = (path: string): boolean =>
  DOTENV.test(basename(path)) && !SOURCE.test(path) && !TEMPLATE.test(basename(path));

/** Config or data: all that is not source code, prose or media. */
export function mayHoldSecrets(path: string): boolean {
  return SOURCE.test(path) ? CONFIG_AS_CODE.test(basename(path)) || IN_CONFIG_FOLDER.test(path) : !MEDIA.test(path);
}

const HINT = /pass|pw|secret|token|key|credential|auth|salt|hook|dsn|_pat/i;
const QUOTED = String.raw`"((?:[^"\\\n]|\\.){0,4096})"|'([^'\n]{0,4096})'`;
const NAME = String.raw`(?<![\w.-])([\w.-]{2,100})`;
/** In each, group 1 is the name, and the next that matched is the value. Looking ahead lets one value hold more settings. */
const QUOTED_SETTINGS = [
  String.raw`${NAME}(?=["']?\]?[ \t]{0,40}(?:=>|:=|[:=])\s{0,40}(?:\[\s{0,40})?(?:${QUOTED}))`,
  String.raw`\b(?:define\(|Parameter\() ?["']${NAME}["'], ?(?:${QUOTED})`,
  // The name and the value as two fields: .NET's XML, Kubernetes, Terraform, Postman, property lists.
  String.raw`${NAME}(?=(?:["']|</key>)?[\s,:{]{1,80}(?:(?:type|sensitive) {0,20}= \w+\s{1,40}){0,2}(?:["']?(?:[Vv]alue|default)["']? {0,20}[:=] {0,4}(?:${QUOTED}|([^\s"']+))|<string>([^<\n]+)))`,
].map((source) => new RegExp(source, 'g'));
/** A line of YAML, INI, properties or a script. A YAML block starts on the next line. */
const BARE_LINE =
  /^[ \t#;-]{0,80}(?:(?:export|set|ENV|ARG) |\$env:|\/\/\S{1,200}:)?([\w.:-]{2,100}?)[ \t]{0,40}(?:=|:(?!\S)|:(?=[^\s:=]+$))(?: ?[|>]-?\r?\n)?[ \t]{0,40}([^\s"'].{0,4096}?)(?: #.*)?$/gm;
const BARE_SETTINGS = [
  String.raw`<([\w.-]{2,100})(?: [^<>\n]{0,200})?>\s{0,40}(?:<!\[CDATA\[)?([^<\n]{1,4096}?)(?:\]\]>)?\s{0,40}</`,
  // Among others on a line: connection strings, command lines, the inside of a JSON string.
  String.raw`${NAME}=([^\s"'\\,;&<>]{1,4096})`,
  String.raw`^[ \t]{0,40}(requirepass) "?([^\s"]+)`,
  // Gradle needs no equals sign.
  String.raw`^[ \t]{0,40}(\w{0,40}[Pp]assword) {1,20}(?:${QUOTED})`,
  // A variable's default, in Compose, the shell and Spring. Not a lookup such as `${secret:name}`, nor a substring.
  String.raw`\$\{([A-Z]\w{1,100}|\w{1,50}[._][\w.-]{1,100}):[-=]?(?![?+]|\d+:\d)([^\s}]{1,256})\}`,
].map((source) => new RegExp(source, 'gm'));

function* matches(text: string, patterns: RegExp[]): Generator<Setting> {
  if (!HINT.test(text)) return;
  for (const pattern of patterns) {
    for (const match of text.matchAll(pattern)) {
      const name = match[1] ?? '';
      if (HINT.test(name)) yield [name, (match.slice(2).find((value) => value !== undefined) ?? '').trim()];
    }
  }
}

/** Formats in which only its position tells that a value is a password. */
function* unnamed(path: string, text: string, head: string): Generator<Setting> {
  const passwords = (pattern: RegExp, source = text): Setting[] =>
    [...source.matchAll(pattern)].map(([, value = '']) => ['password', value]);
  yield* passwords(/^[a-z\d.*/-]{1,100}:(?:\d{4,5}|\*):[a-z_*][\w-]*:[a-z_*][\w@.-]*:(\S+)$/gim);
  if (/^(?:machine \S+|default)\s+(?:login|password)\s/m.test(text)) yield* passwords(/\bpassword\s+"?([^\s"]+)/g);
  if (/^kind: Secret\s*$/m.test(text)) {
    for (const [block] of text.matchAll(/^data:\r?\n(?: +\S.*\r?\n?)+/gm))
      yield* passwords(/: "?([\w+/=]{8,})/g, block);
  }
  if (/\.[ct]sv$/i.test(path)) {
    const cells = (line: string): string[] => line.split(/[,;\t]/).map((cell) => cell.replace(/^"|"?\r?$/g, ''));
    const names = cells(head.split('\n', 1)[0] ?? '').map((name) => name.replaceAll(' ', '_'));
    const rows = HINT.test(names.join())
      ? text
          .split('\n')
          .slice(text === head ? 1 : 0)
          .map(cells)
      : [];
    for (const row of rows)
      for (const [column, name] of names.entries()) if (HINT.test(name)) yield [name, row[column] ?? ''];
  }
  // A file that is one value, such as `master.key` or `secrets/db_password.txt`.
  const whole = text.trim();
  if (text === head && /^[^\s:="<{]+={0,2}$/.test(whole)) {
    const name = basename(path).replace(/\.txt$/i, '');
    yield [
      /\.key$|^\.?key$/i.test(name) || (/(?:^|[\\/])\.?secrets[\\/]/.test(path) && isRandom(whole))
        ? 'secret_key'
        : name,
      whole,
    ];
  }
}

/** Line by line as well as whole, for the values that are overridden further down or commented out. */
function variablesOf(lines: string[]): Setting[] {
  const assignments = lines
    .filter((line) => line.includes('='))
    .map((line) => line.replace(/^#+ ?|^set |^\$env:/i, ''));
  const variables = [lines.join('\n'), ...assignments].flatMap((source) => Object.entries(parse(source)));
  for (const line of assignments) {
    // Docker and the shell keep a `#` inside a value, where dotenv starts a comment.
    const [, name, value] = /^(?:export )?(\w+)=([^\s"'#]+#\S*)/.exec(line) ?? [];
    if (name && value) variables.push([name, value]);
  }
  return variables;
}

function placeOf(path: string): SettingPlace {
  if (isDotenv(path)) return 'dotenv';
  if (/^[._](?:\w+rc|git-credentials|pgpass)$/.test(basename(path))) return 'credentials';
  return TEMPLATE.test(basename(path)) || TRANSLATION.test(path) ? 'sample' : 'config';
}

/** A string's value as well as its spelling, where JSON or TOML escapes differ. */
const withUnescaped = ([name, value]: Setting): Setting[] =>
  [...new Set([value, value.replace(/\\(["\\/:])/g, '$1')])].map((one) => [name, one]);

/** Judges a piece of a file. `head` is the file's first piece, and `path` starts at the project. */
export function examine(path: string, text: string, head: string): { secret: boolean; findings: FoundSecret[] } {
  const place = placeOf(path);
  const findings = shapedSecrets(text, place);
  const settings = SOURCE.test(path)
    ? [...matches(text, QUOTED_SETTINGS)]
    : [
        ...matches(text, [...QUOTED_SETTINGS, ...BARE_SETTINGS, ...(QUOTES_LITERALS.test(path) ? [] : [BARE_LINE])]),
        ...unnamed(path, text, head),
      ];
  // A dotenv file's own syntax is read exactly, below.
  const outer = place === 'dotenv' ? 'config' : place;
  for (const [name, value] of settings.flatMap(withUnescaped)) findings.push(...namedSecrets(name, value, outer));

  const keyFile = /PRIVATE KEY(?: BLOCK)?-----\s+(?:[\w+/]{16}|Proc-Type|Version|Comment)|^PuTTY-User-Key-File/m.test(
    head,
  );
  // An excerpt of a key has no header to know it by.
  if (keyFile || place === 'dotenv')
    for (const [value] of text.matchAll(/^[A-Za-z0-9+/]{40,}={0,2}(?=\r?$)/gm)) findings.push({ value });
  if (place !== 'dotenv') return { secret: keyFile || findings.length > 0, findings };

  const lines = text
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter(Boolean);
  const variables = variablesOf(lines);
  for (const [name, value] of variables) findings.push(...namedSecrets(name, value, place));
  // Secrets are what this file is for, so it is open only if every line is plainly something else.
  const plain = lines.every((line) => /^#|=/.test(line)) && variables.every((variable) => isPlainSetting(...variable));
  return { secret: findings.length > 0 || !plain, findings };
}
