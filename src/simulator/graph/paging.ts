import type { StoredMessage } from '../conversation.ts';
import type { Tenant } from '../tenant.ts';
import type { Position, Timeline } from '../timeline.ts';
import { Refusal } from './request.ts';

/** With `shortPages`, the share of `$top` that successive pages hold. */
const SHORT_PAGES = [0.5, 0, 1, 0.1];

export interface Page {
  messages: StoredMessage[];
  nextLink?: string;
}

/** The page of the timeline that `url` asks for, newest first. */
export function readPage(
  tenant: Tenant,
  timeline: Timeline<StoredMessage>,
  url: URL,
  wanted: (message: StoredMessage) => boolean = () => true,
): Page {
  const top = Number(url.searchParams.get('$top') ?? 20);
  if (!Number.isInteger(top) || top < 1 || top > 50) {
    throw new Refusal(400, "Invalid value for the Top query. The limit is '50'.");
  }
  const cursor = decode(url.searchParams.get('$skiptoken'));
  const share = tenant.options.shortPages ? (SHORT_PAGES[cursor.page % SHORT_PAGES.length] ?? 1) : 1;
  return takePage(tenant, timeline, url, Math.ceil(top * share), cursor, wanted);
}

export function takePage(
  tenant: Tenant,
  timeline: Timeline<StoredMessage>,
  url: URL,
  size: number,
  cursor: Cursor = { page: 0 },
  wanted: (message: StoredMessage) => boolean = () => true,
): Page {
  const messages: StoredMessage[] = [];
  let { before } = cursor;
  for (const { item, position } of timeline.newestFirst(before)) {
    if (!tenant.shows(item) || !wanted(item)) continue;
    if (messages.length === size) return { messages, nextLink: link(tenant, url, { page: cursor.page + 1, before }) };
    messages.push(item);
    before = position;
  }
  return { messages };
}

interface Cursor {
  page: number;
  before?: Position;
}

function link(tenant: Tenant, url: URL, { page, before }: Cursor): string {
  const query = [...url.searchParams]
    .filter(([name]) => name !== '$skiptoken')
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}&`);
  // Real tokens hold characters that break when a client decodes or encodes them once too often.
  const token = `+${Buffer.from([page, ...(before ?? [])].join()).toString('base64')}#=`;
  return `${tenant.origin}${url.pathname}?${query.join('')}$skiptoken=${encodeURIComponent(token)}`;
}

function decode(token: string | null): Cursor {
  if (token === null) return { page: 0 };
  const text = Buffer.from(/^\+(.+)#=$/.exec(token)?.[1] ?? '', 'base64').toString();
  const [, page, time, id] = /^(\d+)(?:,(-?\d+),(\d+))?$/.exec(text) ?? [];
  if (!page) throw new Refusal(400, 'The skip token is not valid.');
  return { page: Number(page), before: time ? [Number(time), Number(id)] : undefined };
}
