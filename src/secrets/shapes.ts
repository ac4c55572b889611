export type Span = [start: number, end: number];

/** Each starts with a fixed prefix, and nothing after its open-ended run can fail, so matching stays linear. */
const TOKENS = [
  /gh[pousr]_[A-Za-z0-9]{30,}/,
  /github_pat_\w{30,}/,
  /gl(?:pat|rt|dt|ptt|oas|cbt|agent)-[\w-]{20,}/,
  /(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
  /xox[abeoprs]-\d[\w-]{10,}/,
  /xapp-\d-[\w-]{10,}/,
  /sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}/,
  /sk-[A-Za-z0-9]{32,}/,
  /[sr]k_(?:live|test)_[A-Za-z0-9]{16,}/,
  /(?:npm|hf|whsec)_[A-Za-z0-9]{30,}/,
  /pypi-AgE[\w-]{30,}/,
  /AIza[\w-]{35}/,
  /(?:ya29\.|GOCSPX-)[\w-]{20,}/,
  /SG\.[\w-]{22}\.[\w-]{43}/,
  /(?:shp(?:at|ca|pa|ss)_|lin_api_|do[opr]_v1_|gsk_|pplx-|xai-|dapi|ntn_|pul-|rubygems_|sbp_|nvapi-)[A-Za-z0-9]{32,}/,
  /(?:hv[sb]\.|glsa_|glc_eyJ|ops_eyJ|sntry[su]_|dckr_pat_|PMAK-|ATATT3|figd_|vc[pciark]_|dp\.pt\.|sq0(?:atp|csp)-)[\w+/=-]{22,}/,
  /AGE-SECRET-KEY-1[A-Z0-9]{58}/,
  // An Entra client secret, then the mark that Azure and Azure DevOps put in their keys.
  /[\w~.-]{3}\dQ~[\w~.-]{30,}/,
  /[A-Za-z0-9]{52}JQQJ99[A-Za-z0-9]{20,}/,
];

/** Group 1 is the secret. */
const SHAPES = [
  new RegExp(`(?<![A-Za-z0-9])(${TOKENS.map((token) => token.source).join('|')})`, 'dg'),
  /(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*[\w-])/dg,
  /:\/\/[^\s:/@]{0,256}:([^\s/"'`<>]{1,256})@(?=[\w[])/dg,
  // A token in the place of the user, as git takes it. These hosts put a name there, which is shorter than their tokens.
  /https?:\/\/(?![\w-]{1,50}@(?:dev\.azure|[\w-]{1,50}\.visualstudio)\.com\/|[\w.-]{1,31}@(?:bitbucket\.org|github\.com)\/)(?=[\w.~%-]{0,256}\d)([\w.~%-]{12,256}):?@(?=[\w[])/dg,
  /\w:([^\s:"'`<>]{1,256})@(?:tcp|unix)\(/dg,
  /[?&](?:sig|client_secret|access_token|refresh_token|api_?key|password)=([\w%+/=~.-]{8,})/dgi,
  /\b(?:AccountKey|SharedAccessKey|aws_secret_access_key) ?= ?([\w+/=]{20,})/dgi,
  // In a connection string. Code has spaces around its `=`, or starts a new line.
  /(?:\w; ?(?:password|pwd)=|\bpassword=(?=[^\s;]{1,256}; ?\w[\w ]{1,30}=))("[^"\n]{1,256}"|[^\s;"'`]+)/dgi,
  // The same with commas, as for Redis, or with spaces, as for PostgreSQL.
  /:\d{2,5},(?:\w{1,30}=[^\s,]{1,64},){0,8}password=([^\s,"'`]+)/dgi,
  /(?:\b(?:host|port|user|dbname)=[^\s,]{1,256} password=|\bpassword=(?=[^\s,]{1,256} (?:host|port|user|dbname|sslmode)=))([^\s"'`]+)/dg,
  /\b(?:Bearer|Authorization: Basic) (?=[\w~+/.-]{0,40}\d)([\w~+/.-]{20,}=*)/dg,
  /(?:hooks\.slack\.com\/services|webhook\.office\.com\/webhookb2)\/([\w@/-]{20,})/dg,
];

/** Stands where a secret would, in instructions and templates. */
export const PLACEHOLDER =
  /^(?:\$\{|\$\(|\$[A-Z_]+$|\{\{|\{[\w.]+\}$|%\w+%$|%(?:\(\w+\))?[sv]$|" *\+ |<.*>$|\[secret\]$|\*+$|x+$|\.+$|[Yy]our[-_ ]|YOUR_)/;

/** Where the text holds something that is a secret by its form alone. */
export function* secretShapes(text: string): Generator<Span> {
  for (const shape of SHAPES) {
    for (const { 1: secret = '', indices } of text.matchAll(shape)) {
      if (indices?.[1] && !PLACEHOLDER.test(secret)) yield indices[1];
    }
  }
  yield* privateKeys(text);
}

/** A key that was cut short is masked as far as its Base64 goes. A header that is only spoken of is left alone. */
function* privateKeys(text: string): Generator<Span> {
  const header = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g;
  const line = /(?:[\s>"',]|\\[nr]){0,40}(?:[\w+/=]{16,}|(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.-]{1,80})/y;
  const footer = /[\w\s+/=>"',\\]{0,80}-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/y;
  for (let match = header.exec(text); match; match = header.exec(text)) {
    let end = header.lastIndex;
    for (line.lastIndex = end; line.test(text); ) end = line.lastIndex;
    footer.lastIndex = end;
    if (footer.test(text)) end = footer.lastIndex;
    if (end > header.lastIndex) yield [match.index, end];
    header.lastIndex = end;
  }
}
