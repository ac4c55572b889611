import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { userFolders } from '../../config/project.ts';
import { readIfPresent, tryJson } from '../../runtime/files.ts';

export interface AppRegistration {
  clientId: string;
  tenantId: string;
}

/** A sign-in through an app registration. */
export interface Login extends AppRegistration {
  /** New at each `login`, and the same across renewals. */
  id: string;
  /** MSAL's cache, which holds the refresh token. */
  cache: string;
}

interface Logins {
  /** The registration in use wherever no config names one. */
  standing?: string;
  saved: Record<string, Login>;
}

export const loginsFile = (): string => join(userFolders().data, 'logins.json');
export const keyOf = ({ tenantId, clientId }: AppRegistration): string => `${tenantId}/${clientId}`;

/** The login for this registration, or with none the user's standing one. */
export function savedLogin(registration: AppRegistration | undefined): Login | undefined {
  // Asked at each call to Graph, and most users have none.
  if (!existsSync(loginsFile())) return undefined;
  const { standing = '', saved } = readLogins();
  return saved[registration ? keyOf(registration) : standing];
}

/** A daemon, a gateway and `login` may all write at once. */
export async function changeLogins(change: (logins: Logins) => void): Promise<void> {
  const [{ default: lockfile }, { default: writeFileAtomic }] = await Promise.all([
    import('proper-lockfile'),
    import('write-file-atomic'),
  ]);
  mkdirSync(dirname(loginsFile()), { recursive: true, mode: 0o700 });
  const release = await lockfile.lock(loginsFile(), {
    realpath: false,
    retries: { retries: 60, maxTimeout: 250, minTimeout: 20 },
  });
  try {
    const logins = readLogins();
    change(logins);
    writeFileAtomic.sync(loginsFile(), JSON.stringify(logins), { mode: 0o600 });
  } finally {
    await release();
  }
}

function readLogins(): Logins {
  return { saved: {}, ...(tryJson(readIfPresent(loginsFile())) as Partial<Logins> | undefined) };
}
