import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import type { Part } from '../post.ts';
import type { Sender, Teams } from '../teams.ts';
import { composeHtml, mentionText } from '../text/compose.ts';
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

function payloadOf(part: Part): ChatMessage {
  const { html, mentions } = composeHtml(part, { reactions: true });
  return {
    body: { contentType: 'html', content: html },
    mentions: mentions.map((person, id) => ({
      id,
      mentionText: mentionText(person),
      mentioned: { user: { id: person.id, displayName: mentionText(person), userIdentityType: 'aadUser' } },
    })),
  };
}
