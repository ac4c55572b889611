import { z } from 'zod';
import type { Draft } from '../conversation.ts';
import { escapeHtml, rewriteHtml } from '../html.ts';
import type { Tenant } from '../tenant.ts';
import { type GraphContext, Refusal, readBody } from './request.ts';

const postedMessage = z.object({
  subject: z.string().nullish(),
  body: z.object({ contentType: z.enum(['html', 'text']).default('text'), content: z.string() }),
  mentions: z
    .array(
      z.object({
        id: z.int(),
        mentionText: z.string(),
        mentioned: z.looseObject({ user: z.looseObject({ id: z.string() }).nullish() }),
      }),
    )
    .default([]),
  attachments: z.array(z.looseObject({ id: z.string() })).default([]),
  hostedContents: z
    .array(z.object({ '@microsoft.graph.temporaryId': z.string(), contentBytes: z.base64(), contentType: z.string() }))
    .default([]),
});

/** What Teams keeps of the message in a POST or PATCH, if Graph accepts it. */
export async function readPosted(
  tenant: Tenant,
  c: GraphContext,
): Promise<Pick<Draft, 'html' | 'subject' | 'mentions' | 'attachments'>> {
  const { body, subject, mentions, attachments, hostedContents } = await readBody(c, postedMessage);
  if (!body.content.trim()) throw new Refusal(400, 'Missing body content.');
  const size = [...mentions, ...attachments].reduce((sum, item) => sum + JSON.stringify(item).length, 0);
  if ((body.content.length + size) * 2 > tenant.options.maxBytes) throw new Refusal(413, 'The message is too large.');

  let html = body.contentType === 'html' ? rewriteHtml(body.content) : escapeHtml(body.content);
  const marked = [...html.matchAll(/<at(?: id="([^"]*)")?>(.*?)<\/at>/gs)].map(([, id, name]) => `${id} ${name}`);
  const listed = mentions.map((mention) => `${mention.id} ${escapeHtml(mention.mentionText)}`);
  if (marked.sort().join() !== listed.sort().join()) {
    throw new Refusal(400, 'The mention markers in the body do not match the mentions.');
  }
  const unmarked = attachments.find(({ id }) => !html.includes(`<attachment id="${escapeHtml(id)}">`));
  if (unmarked) throw new Refusal(400, `Body does not contain marker for attachment with Id '${unmarked.id}'.`);

  for (const image of hostedContents) {
    const src = tenant.addImage(Buffer.from(image.contentBytes, 'base64'), image.contentType);
    html = html.replaceAll(`../hostedContents/${image['@microsoft.graph.temporaryId']}/$value`, () => src);
  }
  return { html, subject, mentions, attachments };
}
