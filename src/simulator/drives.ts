import { randomUUID } from 'node:crypto';
import type { ChannelPlace } from './conversation.ts';
import { guid, type Person } from './directory.ts';

const CHAT_FILES = 'Microsoft Teams Chat Files';

export interface Folder {
  id: string;
  driveId: string;
  webUrl: string;
  /** Whose OneDrive it is in. A team's library is open to everyone in the team. */
  owner?: Person;
}

export interface StoredFile {
  id: string;
  name: string;
  /** What an attachment links to. */
  url: string;
  bytes: Uint8Array;
  folder: Folder;
  by: Person;
  /** The ids of those who were given access besides the drive's owner. */
  readers: Set<string>;
}

/** SharePoint and OneDrive, as far as Teams keeps files there. */
export class Drives {
  readonly folders = new Map<string, Folder>();
  /** By link. */
  readonly files = new Map<string, StoredFile>();

  ofChannel({ teamId, teamName, name }: ChannelPlace): Folder {
    return this.#folder(teamId, `https://contoso.sharepoint.example/sites/${teamName}/Shared Documents/${name}`);
  }

  ofPerson(owner: Person, name = CHAT_FILES): Folder {
    return this.#folder(
      owner.id,
      `https://contoso-my.sharepoint.example/personal/${owner.id}/Documents/${name}`,
      owner,
    );
  }

  /** A file of the same name is overwritten. */
  put(folder: Folder, name: string, bytes: Uint8Array, by: Person): StoredFile {
    const url = `${folder.webUrl}/${encodeURIComponent(name)}`;
    const file = { id: randomUUID(), readers: new Set<string>(), ...this.files.get(url), name, url, bytes, folder, by };
    this.files.set(url, file);
    return file;
  }

  /** Undefined if it is not there, or closed to them. */
  open(url: string, person: Person): StoredFile | undefined {
    const file = this.files.get(url);
    const owner = file?.folder.owner;
    return !owner || owner === person || file.readers.has(person.id) ? file : undefined;
  }

  byId(id: string): StoredFile | undefined {
    return [...this.files.values()].find((file) => file.id === id);
  }

  #folder(drive: string, url: string, owner?: Person): Folder {
    const folder = { id: guid(url), driveId: `b!${drive}`, webUrl: encodeURI(url), owner };
    this.folders.set(folder.id, folder);
    return folder;
  }
}
