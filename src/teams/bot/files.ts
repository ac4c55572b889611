import * as z from 'zod';
import { ourCommand } from '../../runtime/invocation.ts';
import { type Address, isPersonal } from '../address.ts';
import { pictureIn } from '../attachment.ts';
import { failedAs, TeamsError } from '../errors.ts';
import { transfer } from '../files.ts';
import type { GraphClient } from '../graph/client.ts';
import { readSharedFile } from '../graph/files.ts';
import type { SharedFile } from '../message.ts';
import type { Part, Placement, PostFile } from '../post.ts';
import { botUrls } from './connector.ts';

const MAX_PICTURE_BYTES = 1_000_000;
const FILE_CARD = 'application/vnd.microsoft.teams.card.file';

/** Whatever an activity says, a file comes from SharePoint or goes there, and to no other host. */
function inSharePoint(link: string): string {
  const url = URL.parse(link);
  const { override } = botUrls();
  if (url && (override ? url.origin === override : /^https:\/\/[\w-]+\.sharepoint\.com$/.test(url.origin))) return link;
  throw new TeamsError('refused', 'Its link does not lead to SharePoint.');
}

/** Teams signs a link for a bot only in a personal chat. Any other takes the rights of a signed-in user. */
export async function readSentFile(file: SharedFile, where: Address, asUser: GraphClient): Promise<Buffer> {
  if (file.signed && isPersonal(where)) return transfer(inSharePoint(file.url), 'give the file');
  return readSharedFile(asUser, file, where).catch((error: unknown) => {
    if (!failedAs(error, 'signed-out', 'forbidden')) throw error;
    const hint = `Upload it from your device in our personal chat, or paste the text or a picture. My owner can give me access with ${ourCommand('login --for files')}.`;
    throw new TeamsError('forbidden', 'As a bot, I have no access to files in SharePoint.', hint);
  });
}

/** Any file but a small picture is offered first, and uploaded to where the person who accepts it wants it. */
export async function offerOrUpload(to: Address, { accepted }: PostFile, content: Buffer): Promise<Placement> {
  if (accepted) {
    const { uploadUrl, ...link } = accepted;
    const headers = { 'content-range': `bytes 0-${content.length - 1}/${content.length}` };
    await transfer(inSharePoint(uploadUrl), 'take the file', { method: 'PUT', headers, body: content });
    return { as: 'link', ...link };
  }
  const placement = pictureIn(content, MAX_PICTURE_BYTES) ?? (isPersonal(to) && { as: 'consent' });
  if (placement) return placement;
  throw new TeamsError('forbidden', 'Teams lets a bot send files only in a personal chat.', 'Ask me for it there.');
}

/** The attachment for a post's file. A picture goes with the post's text, and a card goes alone. */
export function fileAttachment({ post: { file }, picture }: Part): object | undefined {
  if (!file?.placed || file.cardTried) return undefined;
  const { key, name, size, placed } = file;
  if (placed.as === 'picture')
    return { contentType: placed.type, contentUrl: `data:${placed.type};base64,${picture?.base64}`, name };
  if (placed.as === 'link') {
    const content = { uniqueId: placed.id, fileType: placed.name.split('.').at(-1) };
    return { contentType: `${FILE_CARD}.info`, contentUrl: placed.url, name: placed.name, content };
  }
  const content = { description: name, sizeInBytes: size, acceptContext: { key }, declineContext: { key } };
  return { contentType: `${FILE_CARD}.consent`, name, content };
}

const context = z.object({ key: z.string() });
const consent = z.discriminatedUnion('action', [
  z.object({ action: z.literal('decline'), context }),
  z.object({
    action: z.literal('accept'),
    context,
    uploadInfo: z.object({ uploadUrl: z.string(), contentUrl: z.string(), name: z.string(), uniqueId: z.string() }),
  }),
]);

/** What Teams sends when an offer is accepted or declined. */
export function consentIn(value: unknown): Pick<PostFile, 'key' | 'accepted'> | undefined {
  const { data } = consent.safeParse(value);
  if (data?.action !== 'accept') return data && { key: data.context.key };
  const { uploadUrl, contentUrl: url, name, uniqueId: id } = data.uploadInfo;
  return { key: data.context.key, accepted: { uploadUrl, url, name, id } };
}
