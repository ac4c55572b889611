import * as z from 'zod';

const text = z.string().nullish();
const withId = z.object({ id: text }).nullish();

/** What we use of a Bot Framework activity. */
export const activitySchema = z.object({
  type: z.string(),
  id: text,
  name: text,
  timestamp: text,
  channelId: text,
  serviceUrl: z.string(),
  replyToId: text,
  text,
  from: z.object({ id: text, name: text, aadObjectId: text }).nullish(),
  recipient: withId,
  conversation: z.object({ id: z.string(), conversationType: text, tenantId: text }),
  channelData: z
    .object({ tenant: withId, team: z.object({ aadGroupId: text }).nullish(), eventType: text, subject: text })
    .nullish(),
  entities: z
    .array(
      z.object({
        type: text,
        text,
        mentioned: z.object({ id: text, name: text }).nullish(),
        quotedReply: z.object({ messageId: text, senderName: text, preview: text }).nullish(),
      }),
    )
    .nullish(),
  attachments: z
    .array(z.object({ contentType: text, contentUrl: text, name: text, content: z.unknown().optional() }))
    .nullish(),
  reactionsAdded: z.array(z.object({ type: text })).nullish(),
  value: z.unknown().optional(),
});

export type Activity = z.output<typeof activitySchema>;

/** A Teams message's id is the time of its creation, which Graph reports too. An activity's timestamp is a little later. */
export function timeIn(messageId: string): number | undefined {
  return /^\d{13}$/.test(messageId) ? Number(messageId) : undefined;
}
