import { parse } from 'dotenv';
import { PLACEHOLDER, secretShapes } from './shapes.ts';

const SECRET_NAME =
  /secret|passw|passphrase|credential|(?:token|apikey|authkey)(?:_|$)|(?:^|_)(?:pass|pw|pat|key)(?:_|$)|(?:^|_)(?:auth|salt|cookie)$|_pwd$/i;
/** Names that say something about a secret, or whose value looks random and is shown every day. */
const PUBLIC_NAME =
  /(?:^|_)(?:(?<!secret_)id|sha|commit|version|name|user|username|host|hostname|domain|region|file|path|dir|sock|type|mode|method|provider|header|ttl|expiry|expiration|expires_in|seconds|ms|port|email|timeout|length|limit|algorithm|issuer|audience|scope|prefix|command|helper|store|enabled)$|(?:public|publishable|sort|partition|cache|project)_key|^GIT_CONFIG_KEY_/i;
/** Masking these would blank out ordinary words, and hide nothing that is not the first guess. */
const EVERYDAY =
  /^(?:true|false|yes|no|on|off|none|null|undefined|auto|default|(?:en|dis)abled|required|optional|local|localhost|dev|development|production|test|testing|example|password|pass|secret|token|admin|root|user|guest|postgres|mysql|redis|changeme|dummy|\d{1,3})$/i;
const PATH = /^(?:~|\.{1,2}|[A-Za-z]:)[\\/]|^\/[a-z._-]+(?:\/|$)|^\/(?:Users|Library|Applications|Volumes)\//;
const URL_START = /^[a-z][\w+.:-]{0,30}:\/\//i;
const MIN_LENGTH = 4;

/** Random text changes between letters and digits, and from small letters to capitals, far more often than names do. */
function randomRuns(value: string): string[] {
  return (value.match(/[A-Za-z0-9]{12,}/g) ?? []).filter((run) => {
    const changes = run.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=\D)/g)?.length ?? 0;
    return changes >= Math.max(4, run.length / 4);
  });
}

/** The parts of a variable that must not be shown. A secret file's values get less benefit of the doubt. */
export function secretsOfVariable(name: string, value: string, inSecretFile: boolean): string[] {
  const embedded = [...secretShapes(value)].map((span) => value.slice(...span)).filter((part) => !EVERYDAY.test(part));
  const words = name.replace(/([a-z])([A-Z])|[.-]/g, '$1_$2');
  if (value === '' || PLACEHOLDER.test(value) || PATH.test(value) || PUBLIC_NAME.test(words)) return embedded;
  const named = SECRET_NAME.test(words);
  if (URL_START.test(value)) {
    // Webhook addresses and DSNs carry their key as a user name, in the path or in the query.
    const rest = value.replace(URL_START, '').replace(/^[^/@]*(?:\/|$)/, '');
    return named || /hook|dsn/i.test(name) ? [...embedded, ...randomRuns(rest.replace(/@[^/]*/, ' '))] : embedded;
  }
  if (named) return EVERYDAY.test(value) || value.length < MIN_LENGTH ? [] : [...embedded, value];
  const random = !/[\s:;]/.test(value) && randomRuns(value).length > 0;
  const tokenLike = value.length >= 24 && /[a-z]/.test(value) && /[A-Z]/.test(value);
  return random && (inSecretFile || tokenLike) ? [...embedded, value] : embedded;
}

/** The secrets in a file of variables, a key, or a tool's credentials. */
export function secretsOfFile(text: string): string[] {
  const lines = text.split(/[\r\n]+/).map((line) => line.trim());
  // Line by line as well as whole, for the values that are overridden further down or commented out.
  const variables = [lines.filter(Boolean).join('\n'), ...lines.map(asAssignment)].flatMap((source) =>
    Object.entries(parse(source)),
  );
  for (const line of lines) {
    // Docker and the shell keep a `#` inside a value, where dotenv starts a comment.
    const [, name, value] = /^(?:export )?(\w+)=([^\s"'#]+#\S*)/.exec(line) ?? [];
    if (name && value) variables.push([name, value]);
  }
  const netrc = /^(?:machine|default)\s/m.test(text) ? [...text.matchAll(/\bpassword\s+"?([^\s"]+)/g)] : [];
  for (const [, password = ''] of netrc) variables.push(['password', password]);
  return [
    ...variables.flatMap(([name, value]) => secretsOfVariable(name, value, true)),
    ...secretsOfVariable('name', text, true),
    // An excerpt of a key has no header to know it by.
    ...lines.filter((line) => /^[A-Za-z0-9+/]{40,}={0,2}$/.test(line)),
  ];
}

/** Drops what dotenv would not read past: a comment mark, a Windows keyword, the registry before an npm setting. */
function asAssignment(line: string): string {
  return line.replace(/^#+ ?|^set |^\$env:|^\/\/[^\s=]*:(?=_)/i, '');
}
