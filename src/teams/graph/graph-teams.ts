import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import type { Part } from '../post.ts';
import type { Sender, Teams } from '../teams.ts';
import { composeHtml, mentionText } from '../text/compose.ts';
import { escapeHtml } from '../text/escape.ts';
import { readBody } from '../text/read.ts';
import type { GraphClient } from './client.ts';
import { createdAt, receiptOf, toMessage } from './convert.ts';
import { GraphDirectory } from './directory.ts';
import { findPost, isDeleted, messagesPath } from './messages.ts';
import { PollingSource } from './poll.ts';

/** Teams as the signed-in user sees it, through Microsoft Graph. */
export function graphTeams(graph: GraphClient): Teams {
  const directory = new GraphDirectory(graph);
  return { source: new PollingSource(graph), sender: graphSender(graph, directory), directory };
}

function graphSender(graph: GraphClient, directory: GraphDirectory): Sender {
  return {
    ready: (signal) => graph.http.writable(signal),
    isDeleted: (thread) => isDeleted(graph, thread),
    place: async (...what) => (await import('./files.ts')).placeFile(graph, ...what),

    async post(address, part) {
      const [path, payload, doing] = [messagesPath(address), payloadOf(part), `post in the ${address.kind}`];
      if (!part.quoted) return receiptOf(await graph.post(path, payload, doing));
      const reply = { messageIds: [part.quoted], replyMessage: payload };
      return receiptOf(await graph.post(`${path}/replyWithQuote`, reply, doing));
    },

    edit(address, messageId, part) {
      return graph.patch(`${messagesPath(address)}/${encodeURIComponent(messageId)}`, payloadOf(part), 'edit a post');
    },

    async find(address, part, ageMs) {
      const me = await directory.me();
      const words = readBody(part.html, 'html').text;
      return findPost(graph, address, ageMs, (raw, since) => {
        const { author, signature, text } = toMessage(raw, address);
        if (author?.id !== me.id) return false;
        return part.signature ? signature?.key === part.signature.key : text === words && createdAt(raw) > since;
      });
    },
  };
}

/** A post's file, and the markup that says where in the body it shows. */
function fileFields({ post: { file }, picture }: Part): ChatMessage & { markup: string } {
  if (file && picture) {
    const hosted = { '@microsoft.graph.temporaryId': '1', contentBytes: picture.base64, contentType: picture.type };
    const markup = `<p><img src="../hostedContents/1/$value" alt="${escapeHtml(file.name)}"></p>`;
    return { markup, hostedContents: [hosted] };
  }
  if (file?.placed?.as !== 'link') return { markup: '' };
  const { id, url: contentUrl, name } = file.placed;
  return {
    markup: `<attachment id="${id}"></attachment>`,
    attachments: [{ id, contentType: 'reference', contentUrl, name }],
  };
}

function payloadOf(part: Part): ChatMessage {
  const { markup, ...file } = fileFields(part);
  const { html, mentions } = composeHtml({ ...part, html: part.html + markup }, { reactions: true });
  return {
    ...file,
    body: { contentType: 'html', content: html },
    mentions: mentions.map((person, id) => ({
      id,
      mentionText: mentionText(person),
      mentioned: { user: { id: person.id, displayName: mentionText(person), userIdentityType: 'aadUser' } },
    })),
  };
}
