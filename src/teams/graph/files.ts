import type { Drive, DriveItem } from '@microsoft/microsoft-graph-types';
import { ourCommand } from '../../runtime/invocation.ts';
import { type Address, type Channel, NOTES_ID } from '../address.ts';
import { pictureIn } from '../attachment.ts';
import { missingScopes } from '../auth/scopes.ts';
import { failedAs, TeamsError } from '../errors.ts';
import { refuseIfTooBig, TRANSFER_MS, transfer } from '../files.ts';
import type { SharedFile } from '../message.ts';
import type { Placement, PostFile } from '../post.ts';
import type { GraphClient } from './client.ts';
import { membersOf } from './directory.ts';

/** Graph takes 4 MB for a post, in which the picture is base64. */
const MAX_PICTURE_BYTES = 2_900_000;
const CHAT_FOLDER = 'Microsoft Teams Chat Files';

const encode = encodeURIComponent;

/** Puts a file where the conversation's members can open it. Doing so again overwrites only that same file. */
export async function placeFile(graph: GraphClient, to: Address, file: PostFile, content: Buffer): Promise<Placement> {
  const picture = pictureIn(content, MAX_PICTURE_BYTES);
  if (picture) return picture;
  const name = file.name.replace(/(?<=.)(\.tar)?\.[^.]+$|$/i, `-${file.key}$&`);
  const upload = (path: string): Promise<DriveItem> =>
    graph.put(`${path}/${encode(name)}:/content`, content, { doing: 'upload the file', deadlineMs: TRANSFER_MS });
  try {
    let folder = to.kind === 'channel' ? await folderOf(graph, to) : undefined;
    const item = await upload(folder ? `${pathOf(folder)}:` : `/me/drive/root:/${encode(CHAT_FOLDER)}`);
    if (to.kind === 'chat' && to.chatId !== NOTES_ID) await shareWithMembers(graph, to.chatId, item);
    folder ??= await graph.get<DriveItem>(pathOf({ ...item, id: item.parentReference?.id ?? '' }), FINDING);
    // Teams knows a file by the GUID in its eTag, and an Office file's own webUrl leads to a viewer.
    const id = /[\da-f-]{36}/i.exec(item.eTag ?? '')?.[0] ?? file.key;
    return { as: 'link', id, name, url: `${folder.webUrl}/${encode(name)}` };
  } catch (error) {
    throw (await lackOfScope(graph, error)) ?? error;
  }
}

const FINDING = { doing: 'find the folder for files' };

const pathOf = ({ id, parentReference }: DriveItem): string =>
  `/drives/${encode(parentReference?.driveId ?? '')}/items/${encode(id ?? '')}`;

function folderOf(graph: GraphClient, { teamId, channelId }: Channel): Promise<DriveItem> {
  return graph.get(`/teams/${encode(teamId)}/channels/${encode(channelId)}/filesFolder`, FINDING);
}

/** By name, since a sharing link would open it to everyone in the company who got hold of that. */
async function shareWithMembers(graph: GraphClient, chatId: string, item: DriveItem): Promise<void> {
  const others = (await membersOf(graph, chatId)).filter((id) => id !== item.createdBy?.user?.id?.toLowerCase());
  if (!others.length) return;
  const recipients = others.map((objectId) => ({ objectId }));
  const invitation = { recipients, roles: ['read'], requireSignIn: true, sendInvitation: false };
  await graph.post(`${pathOf(item)}/invite`, invitation, 'share the file');
}

/** The sender chooses the link, and it is read with the owner's rights. So it must be a file that they put here. */
export async function readSharedFile(graph: GraphClient, file: SharedFile, where: Address): Promise<Buffer> {
  // The same words whether or not it exists, so that nobody can probe the owner's files.
  const notTheirs = new TeamsError(
    'refused',
    'I take only files that their sender uploaded to this conversation.',
    'Attach a copy from your device.',
  );
  const item = await graph
    .get<DriveItem & { '@microsoft.graph.downloadUrl'?: string }>(
      `/shares/u!${Buffer.from(file.url).toString('base64url')}/driveItem`,
      { doing: 'find the file' },
    )
    .catch(async (error: unknown) => {
      const lack = await lackOfScope(graph, error, 'Meanwhile, paste the text or a picture.');
      throw lack ?? (failedAs(error, 'forbidden', 'gone', 'refused') ? notTheirs : error);
    });
  if (!(await wasSharedIn(graph, item, file.by, where))) throw notTheirs;
  const url = item['@microsoft.graph.downloadUrl'];
  if (!item.file || !url) throw new TeamsError('refused', 'It is a folder.', 'Attach the files in it.');
  refuseIfTooBig(item.size ?? 0);
  return transfer(url, 'give the file');
}

/** Teams uploads to the channel's folder, or for a chat to the sender's own drive. */
async function wasSharedIn(graph: GraphClient, item: DriveItem, sender: string, where: Address): Promise<boolean> {
  const isSender = (who: DriveItem['createdBy']): boolean => who?.user?.id?.toLowerCase() === sender;
  // A file in the channel's folder may be closed to some members, but not to the one who wrote it.
  if (!isSender(item.lastModifiedBy)) return false;
  const { driveId, id } = item.parentReference ?? {};
  if (!driveId) return false;
  if (where.kind === 'chat') return isSender((await graph.get<Drive>(`/drives/${encode(driveId)}`, FINDING)).owner);
  const folder = await folderOf(graph, where);
  return folder.id === id && folder.parentReference?.driveId === driveId;
}

/** SharePoint does not name the scope, and may even answer 401, so the token has to tell. */
async function lackOfScope(graph: GraphClient, error: unknown, meanwhile = ''): Promise<TeamsError | undefined> {
  if (!failedAs(error, 'forbidden', 'signed-out')) return undefined;
  const [scope] = missingScopes('files', await graph.tokens.get());
  if (!scope) return undefined;
  const hint = `My owner can grant it with ${ourCommand('login --for files')}. ${meanwhile}`.trim();
  return new TeamsError('forbidden', `My sign-in lacks the permission ${scope}.`, hint);
}
