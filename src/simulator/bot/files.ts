import { randomUUID } from 'node:crypto';
import { Hono } from 'hono';
import type { Person } from '../directory.ts';
import type { Drives } from '../drives.ts';

/** The signed links with which a bot reads and writes files in the OneDrive of whoever it chats with. */
export class BotFiles {
  readonly #uploads = new Map<string, { name: string; person: Person }>();

  constructor(
    private readonly drives: Drives,
    private readonly origin: () => string,
  ) {}

  /** The attachment for a file that a person sends. */
  attachment(name: string, content: string | Uint8Array, from: Person): object {
    const { id, url } = this.drives.put(this.drives.ofPerson(from), name, Buffer.from(content), from);
    return {
      contentType: 'application/vnd.microsoft.teams.file.download.info',
      contentUrl: url,
      name,
      content: { downloadUrl: `${this.origin()}/sharepoint/${id}`, uniqueId: id, fileType: name.split('.').at(-1) },
    };
  }

  /** What the bot is told when a person accepts a file. */
  uploadInfo(name: string, person: Person): object {
    const uniqueId = randomUUID();
    this.#uploads.set(uniqueId, { name, person });
    const contentUrl = `${this.drives.ofPerson(person).webUrl}/${encodeURIComponent(name)}`;
    const uploadUrl = `${this.origin()}/sharepoint/${uniqueId}`;
    return { name, uniqueId, contentUrl, uploadUrl, fileType: name.split('.').at(-1) };
  }

  routes(): Hono {
    return new Hono().put('/:id', async (c) => {
      const upload = this.#uploads.get(c.req.param('id'));
      const bytes = new Uint8Array(await c.req.arrayBuffer());
      if (!upload || c.req.header('authorization')) return c.body(null, 401);
      if (c.req.header('content-range') !== `bytes 0-${bytes.length - 1}/${bytes.length}`) return c.body(null, 416);
      this.drives.put(this.drives.ofPerson(upload.person), upload.name, bytes, upload.person);
      return c.json({}, 201);
    });
  }
}
