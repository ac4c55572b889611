import { PLACEHOLDER, type Span, secretShapes } from './shapes.ts';

/** A secret. One that reads like an ordinary word has its `key`, and is masked only beside that. */
export interface FoundSecret {
  value: string;
  key?: string;
}

/**
 * Where a setting stands, from the least benefit of the doubt to the most. `credentials` is a tool's own file, such as
 * `.netrc`. A `sample` is written to be shown: a template, a schema, a translation.
 */
export type SettingPlace = 'dotenv' | 'environment' | 'credentials' | 'config' | 'sample';

/** Holds the owner's Workflows webhook. Whoever knows that can ring their phone. */
export const ALERT_VARIABLE = 'TEAMS_PRESENCE_ALERT_URL';

/** How much a value looks like a secret, whatever it is called. */
const LOOKS = { word: 1, name: 2, mixed: 3, random: 4, never: 5 };

const PASSWORD_NAME =
  /(?:pass(?:word|wd|phrase)|(?:^|_|db|sql|smtp|mail|ftp|admin|user|store|key|require)pass|(?:^|_)pw|.pwd|secret)$/;
const KEY_NAME =
  /(?:api|access|private|secret|master|account|auth|signing|encryption|license|subscription|shared)_?keys?$|(?:api|access|auth|bot|refresh|bearer|secret)_?tokens?$|key_(?:data|base)$/;
const HINTING_NAME = /secret|passw|passphrase|credential|token(?:_|$)|(?:^|_)(?:pass|pw|pat)_|_(?:pat|keys?)$|api_?key/;
const VAGUE_NAME = /(?:^|_)(?:keys?|pat|tokens)(?:_|$)|(?:^|_)(?:auth|authorization|salt|cookie)$/;
/** Names that say something about a secret, or whose value looks random and is shown every day. */
const PUBLIC_NAME =
  /(?:^|_)(?:(?<!secret_)id|sha|commit|version|name|user|username|host|hostname|domain|region|file|path|dir|sock|type|mode|method|provider|header|ttl|expiry|expiration|expires(?:_in|_at)?|seconds|ms|port|timeout|length|limit|algorithms?|hasher|issuer|audience|scope|prefix|command|helper|store|enabled|ref|arn|pattern|regex|format|label|fingerprint)$|(?:public|publishable|sort|partition|cache|project|site|rule|resource)_?key|^git_config_key|(?:existing|tls|pull)_secret|(?:page|next|continuation)_token/;
/** These hide nothing that is not the first guess. */
const EVERYDAY =
  /^(?:true|false|yes|no|on|off|none|null|nil|undefined|auto|default|(?:en|dis)abled|required|optional|local|localhost|dev|development|production|test|testing|example|password|pass|secret|token|admin|root|user|guest|postgres|mysql|redis|change_?-?me|dummy|todo|string|boolean|number|inherit|redacted|foo|bar|\d{1,3})$/i;
const PATH = /^(?:~|\.{1,2}|[A-Za-z]:)[\\/]|^\/[a-z._-]+(?:\/|$)|^\/(?:Users|Library|Applications|Volumes)\//;
/** What config files put where a secret could be: a lookup, a version, a file, an address, a date, a cipher text. */
const REFERENCE =
  /\$\{|\{\{|^\$[a-z_][\w:]*$|^[!&*][A-Za-z_-]+(?: |$)|^[@%#]?[\w.:]*[([{].*[)\]}]%?$|^[\w.]+\($|^[[{(](?!(?=\S*\d)\S{7,}[^\s)\]},;]$)|^(?:var|local|data|module|env|process|secrets)\.|^[a-z]+_[a-z_]+(?:\.[a-z_]+){2,}$|^[A-Z]+(?:_[A-Z\d]+)+$|^[~^<>=v ]*\d+\.[\dx*]|^(?:npm|workspace|file|link|arn):|^#[\da-f]{3,8}$|^#\/|^[\w@./-]+\.(?:[cm]?[jt]s|json|ya?ml|txt|pem|key|md|html|png|svg)$|^[\w.+-]+@[a-z-]+(?:\.[a-z]+)+$|^\d{4}-\d\d-\d\d|^sha\d+[-:]|^__\w+__$|^[A-Za-z_.]+[;,]$|\)[;,]$|<%/;
const STAND_IN = /example|sample|dummy|fake|placeholder|change|replace|your|here$|xxxx|test/i;
/** The word "password" itself, as a label. */
const LABEL = /^(?:passwor[dt]s?|kennwort|contraseña|senha|wachtwoord|hasło|lösenord|[^\p{sc=Latin}\d!-~]+)[:.]?$/iu;
/** A message or a command, as against a passphrase. */
const SENTENCE =
  /^\p{Lu}\D*$|[.:?;,]$|[Pp]assw|[Ss]ecret|\b(?:the|an?|to|of|is|and|or)\b|[|&(=]| -|^(?:node|npx|npm|pnpm|yarn|bun|tsx|ts-node|python3?|bash|sh|openssl|dotnet|docker) | \S+\/\S+\.\w|^.{65}|[^ -~]/u;
const URL_START = /^[a-z][\w+.:-]{0,30}:\/\//i;

/** Random text changes between letters and digits, and from small letters to capitals, far more often than names do. */
function randomRuns(value: string): string[] {
  return (value.match(/[A-Za-z0-9]{12,}/g) ?? []).filter((run) => {
    const changes = run.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=\D)/g)?.length ?? 0;
    return changes >= Math.max(4, run.length / 4) && !/^(?:[A-Z]?[a-z]{2,}\d?)+$/.test(run.slice(0, 24));
  });
}

const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
export const isRandom = (value: string): boolean => !/[\s:;]/.test(value) && randomRuns(value).length > 0;

function looksOf(value: string): number {
  if (isRandom(value) || UUID.test(value)) return LOOKS.random;
  if (/^(?:\p{Lu}?\p{Ll}{1,15}|\p{Lu}{1,15}|\d{1,11}[a-z]?)$/u.test(value)) return LOOKS.word;
  return /^[\p{L}_./: -]+$|^[a-z_.-]+\d{1,3}$/u.test(value) ? LOOKS.name : LOOKS.mixed;
}

/** The least that a value must look like to be a secret under this name. */
function thresholdOf(words: string): number {
  if (PUBLIC_NAME.test(words)) return LOOKS.never;
  if (PASSWORD_NAME.test(words)) return LOOKS.word;
  if (KEY_NAME.test(words)) return LOOKS.name;
  if (HINTING_NAME.test(words)) return LOOKS.mixed;
  return VAGUE_NAME.test(words) ? LOOKS.random : LOOKS.never;
}

/** `Smtp:ApiKey2` gives `smtp_api_key`. */
function wordsOf(name: string): string {
  return name
    .replace(/([a-z])([A-Z])|[.:-]/g, '$1_$2')
    .replace(/[_\d]{1,9}$/, '')
    .toLowerCase();
}

/** Whether what has the shape of a secret is a stock value, or as in `postgres://web:web@db` sets up a local database. */
export function isStock(text: string, [start, end]: Span): boolean {
  const value = text.slice(start, end);
  if (EVERYDAY.test(value) || /EXAMPLE|xxxxxx/.test(value)) return true;
  return looksOf(value) < LOOKS.mixed && text.endsWith(`//${value}:`, start);
}

/** The secrets that a text holds by their form alone. A stock value is none, though a post still has it masked. */
export function shapedSecrets(text: string, place: SettingPlace): FoundSecret[] {
  return [...secretShapes(text)].flatMap(([start, end]): FoundSecret[] => {
    const value = text.slice(start, end);
    const looks = looksOf(value);
    if (isStock(text, [start, end])) return [];
    if (!isVariable(place) && looks < LOOKS.random && (STAND_IN.test(value) || REFERENCE.test(value))) return [];
    if (place === 'sample' && looks < LOOKS.mixed) return [];
    return [readsAsOrdinary(value, place) ? { value, key: 'password' } : { value }];
  });
}

const isVariable = (place: SettingPlace): boolean => place === 'dotenv' || place === 'environment';

/** Whether a value could as well turn up in a command or a sentence. */
function readsAsOrdinary(value: string, place: SettingPlace): boolean {
  const looks = looksOf(value);
  if (looks !== LOOKS.name) return looks === LOOKS.word || value.length < 5;
  // Config files are full of `web_app` and `newPassword`.
  return value.length < 7 || (place === 'config' && /^[a-z]+(?:[_.-]|[A-Z])[a-z]+$/.test(value));
}

/** The secrets in one setting, going by its name. */
export function namedSecrets(name: string, value: string, place: SettingPlace): FoundSecret[] {
  if (value === '' || PLACEHOLDER.test(value) || PATH.test(value) || EVERYDAY.test(value)) return [];
  if (name.toUpperCase() === ALERT_VARIABLE) return [{ value }, ...namedSecrets('webhook', value, place)];
  const words = wordsOf(name);
  const threshold = thresholdOf(words);
  if (URL_START.test(value)) {
    if (threshold > LOOKS.mixed && !/hook|dsn/.test(words)) return [];
    // Webhook addresses and DSNs carry their key as a user name, in the path or in the query.
    const rest = value.replace(URL_START, '').replace(/^[^/@]*(?:\/|$)/, '');
    return randomRuns(rest.replace(/@[^/]*/, ' ')).map((run) => ({ value: run }));
  }
  if (!(isVariable(place) ? isSecretVariable : isSecretSetting)(name, value, threshold, place)) return [];
  // Under a name that only hints at a secret, `my-app` is more often a name than a password.
  const isName = looksOf(value) === LOOKS.name && threshold >= LOOKS.mixed && !/(?:token|secret_id)$/.test(words);
  const values = words.endsWith('s') ? new Set([value, ...value.split(/[,; ]+/)]) : [value];
  return [...values].map((one) => (isName || readsAsOrdinary(one, place) ? { value: one, key: name } : { value: one }));
}

function isSecretVariable(name: string, value: string, threshold: number, place: SettingPlace): boolean {
  if (threshold < LOOKS.never) return threshold < LOOKS.mixed || !/^\d{1,7}$|^[\w.+-]+@[a-z.-]+\.[a-z]+$/.test(value);
  const tokenLike = value.length >= 24 && /[a-z]/.test(value) && /[A-Z]/.test(value);
  return !PUBLIC_NAME.test(wordsOf(name)) && isRandom(value) && (place === 'dotenv' || tokenLike);
}

function isSecretSetting(name: string, value: string, threshold: number, place: SettingPlace): boolean {
  if (threshold === LOOKS.never || value.length < 4 || REFERENCE.test(value) || LABEL.test(value)) return false;
  if (/\s/.test(value)) return place !== 'sample' && threshold === LOOKS.word && !SENTENCE.test(value);
  const looks = looksOf(value);
  const likePassword = /[a-z]/.test(value) && /[A-Z]/.test(value) && /\d/.test(value) && value.length >= 8;
  // A bare `key` is mostly the id of an entry in a list.
  if (looks === LOOKS.random) return name !== 'key' || likePassword;
  if (STAND_IN.test(value) && (place === 'sample' || looks < LOOKS.mixed)) return false;
  if (wordsOf(value) === wordsOf(name)) return false;
  if (place === 'sample' || threshold === LOOKS.random) return likePassword;
  return threshold === LOOKS.mixed
    ? looks === LOOKS.mixed && value.length >= 8 && /\d/.test(value)
    : looks >= threshold;
}

/** Whether a variable plainly holds no secret, even one that we would not know by its name. */
export function isPlainSetting(name: string, value: string): boolean {
  if (looksOf(value) === LOOKS.word || PUBLIC_NAME.test(wordsOf(name))) return true;
  if (URL_START.test(value)) return randomRuns(value).length === 0;
  return /^[a-z\d.,:/-]{0,15}$|^[A-Z][a-z]+(?: [A-Za-z]+)+$/.test(value) || PLACEHOLDER.test(value) || PATH.test(value);
}
