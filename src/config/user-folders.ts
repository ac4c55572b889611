import envPaths, { type Paths } from 'env-paths';

/** The user's own folders for us, outside any project. */
export const userFolders = (): Paths => envPaths('teams-presence', { suffix: '' });
