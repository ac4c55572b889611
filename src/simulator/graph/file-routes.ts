import { Hono } from 'hono';
import { z } from 'zod';
import type { Person } from '../directory.ts';
import type { Drives, Folder, StoredFile } from '../drives.ts';
import type { Tenant } from '../tenant.ts';
import { findChannel } from './message-routes.ts';
import { collection, type Payload } from './payload.ts';
import { type GraphContext, type GraphEnv, HttpError, readBody } from './request.ts';

const WRITING = ['Files.ReadWrite.All', 'Sites.ReadWrite.All'];
const READING = ['Files.Read.All', ...WRITING];
/** On paper, az's token may look at a team's folder, though not write there or follow a link. */
const LOOKING = ['Group.ReadWrite.All', ...READING];

const invitation = z.object({
  recipients: z.array(z.object({ objectId: z.string() })).min(1),
  roles: z.tuple([z.enum(['read', 'write'])]),
  requireSignIn: z.literal(true),
});

const identity = ({ id, name }: Person): Payload => ({ user: { id, displayName: name } });
const denied = (): HttpError => new HttpError(403, 'Access denied', { code: 'accessDenied' });

/** SharePoint never names the scope that is missing. */
function admit(c: GraphContext, accepted: string[], refusal = denied()): Person {
  if (!accepted.some((scope) => c.var.grant.scopes.includes(scope))) throw refusal;
  return c.var.grant.user;
}

function folderPayload({ id, driveId, webUrl }: Folder): Payload {
  return { id, webUrl, folder: {}, parentReference: { driveId } };
}

/** Graph's calls for files, below `/v1.0`. */
export function fileRoutes(tenant: Tenant): Hono<GraphEnv> {
  const { drives } = tenant;
  const filePayload = ({ id, name, bytes, folder, by }: StoredFile): Payload => ({
    id,
    name,
    size: bytes.length,
    eTag: `"{${id.toUpperCase()}},1"`,
    webUrl: `${folder.webUrl}/_layouts/15/Doc.aspx?sourcedoc=${id}`,
    file: {},
    createdBy: identity(by),
    lastModifiedBy: identity(by),
    parentReference: { driveId: folder.driveId, id: folder.id },
    '@microsoft.graph.downloadUrl': `${tenant.origin}/sharepoint/${id}`,
  });
  function findFolder(c: GraphContext): Folder {
    const folder = drives.folders.get(c.req.param('item')?.replace(/:$/, '') ?? '');
    if (!folder || folder.driveId !== c.req.param('drive')) throw new HttpError(404, 'Item not found');
    return folder;
  }
  async function upload(c: GraphContext, folder: Folder): Promise<Response> {
    const name = c.req.param('name')?.replace(/:$/, '') ?? '';
    if (/["*:<>?/\\|]/.test(name)) throw new HttpError(400, 'The name contains invalid characters.');
    const bytes = new Uint8Array(await c.req.arrayBuffer());
    return c.json(filePayload(drives.put(folder, name, bytes, admit(c, WRITING))), 201);
  }

  return new Hono<GraphEnv>()
    .get('/teams/:team/channels/:channel/filesFolder', (c) => {
      admit(c, LOOKING);
      return c.json(folderPayload(drives.ofChannel(findChannel(tenant, c).place)));
    })
    .get('/shares/:link/driveItem', (c) => {
      const user = admit(c, READING, new HttpError(401, 'General exception', { code: 'generalException' }));
      const file = drives.open(Buffer.from(c.req.param('link').replace(/^u!/, ''), 'base64url').toString(), user);
      if (!file) throw denied();
      return c.json(filePayload(file));
    })
    .get('/drives/:drive', (c) => {
      admit(c, READING);
      const owner = [...drives.folders.values()].find(({ driveId }) => driveId === c.req.param('drive'))?.owner;
      return c.json({ id: c.req.param('drive'), owner: owner ? identity(owner) : { group: {} } });
    })
    .get('/drives/:drive/items/:item', (c) => {
      admit(c, LOOKING);
      return c.json(folderPayload(findFolder(c)));
    })
    .put('/drives/:drive/items/:item/:name/content', (c) => upload(c, findFolder(c)))
    .put('/me/drive/:root{root:}/:folder/:name/content', (c) =>
      upload(c, drives.ofPerson(c.var.grant.user, c.req.param('folder'))),
    )
    .post('/drives/:drive/items/:item/invite', async (c) => {
      const file = drives.byId(c.req.param('item'));
      if (file?.folder.owner !== admit(c, WRITING)) throw denied();
      for (const { objectId } of (await readBody(c, invitation)).recipients) file.readers.add(objectId);
      return c.json(collection([]));
    });
}

/** A download link is signed, so a token that comes with it has been sent where it does not belong. */
export function downloadRoutes(drives: Drives): Hono {
  return new Hono().get('/:id', (c) => {
    const file = !c.req.header('authorization') && drives.byId(c.req.param('id'));
    return file ? c.body(new Uint8Array(file.bytes)) : c.body(null, 401);
  });
}
