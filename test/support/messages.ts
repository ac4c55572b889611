import { readBody } from '../../src/teams/text/read.ts';

export const [dana, ravi, kim] = ['Dana', 'Ravi', 'Kim'].map((name) => ({ id: name.toLowerCase(), name }));
export const thread = { kind: 'channel', teamId: 't', channelId: 'c', threadId: 'root' };

/** A reply of Ravi's in the thread, as the Teams layer hands it over. Times are small numbers of seconds. */
export function said(html, { from = ravi, at = 100, ...more } = {}) {
  const author = { ...from, external: false, tenantId: null };
  const fields = { id: 'm', address: thread, author, createdAt: at * 1000, editedAt: null, subject: null };
  return { ...readBody(html, 'html'), ...fields, quotes: [], unreadable: [], ...more };
}
