import * as z from 'zod';

/** Trimmed, not blank, and at most `max` characters, of which an emoji is one. */
export function words(max: number): z.ZodString {
  return z
    .string()
    .trim()
    .min(1, 'must not be blank')
    .refine((value) => value.length <= 2 * max && [...value].length <= max, `must be at most ${max} characters`)
    .meta({ maxLength: max });
}

/** Long enough for a link to a channel. */
export const id = words(2000);

/** The three values that a question is filed under. */
export const questionKey = {
  target_user_id: id.describe("The person's user id or mail address, as msteams_health_check lists it."),
  tool_name: words(255).default('msteams_ask_user').describe('A label. The question and its look-up must agree on it.'),
  requester_agent_id: words(255)
    .default('unknown')
    .describe('Your name. The question and its look-up must agree on it.'),
};

/** What an MCP client is told about a tool. */
export interface Contract {
  name: string;
  title: string;
  description: string;
  readOnly: boolean;
  input: z.ZodObject;
  output: z.ZodObject;
}

export type ToolInput<Tool extends Contract> = z.output<Tool['input']>;
export type ToolOutput<Tool extends Contract> = Omit<z.output<Tool['output']>, 'audit_id'>;

const tracing = {
  correlation_id: z.string().max(255).optional().describe('Your own id for this call. It goes in the audit log.'),
  metadata: z
    .looseObject({})
    .meta({ additionalProperties: true })
    .optional()
    .describe("Never shown. It only goes into the audit log's fingerprint."),
};
const expires_in_seconds = z.int().min(60).max(86_400).default(3600).describe('How long the person has to answer.');
const wait_seconds = z
  .number()
  .min(0)
  .max(50)
  .default(0)
  .describe('Wait up to this long for an answer. Use 50, and call again while the state is pending.');

/** Some clients refuse `type: [X, "null"]`. Zod writes `anyOf` in its place only if a branch has a description. */
const orNull = <Type extends z.ZodType>(type: Type, meaning: string): z.ZodUnion<[Type, z.ZodNull]> =>
  z.union([type, z.null().describe(meaning)]);

const audited = {
  status: z.enum(['success', 'denied', 'error']).describe('On denied or error, read the reason.'),
  audit_id: z.string(),
  reason: orNull(z.string(), 'Nothing needs saying.').describe('What happened and what to do.'),
  dry_run: z.boolean().optional().describe('True if nothing goes to Teams, so that nobody sees it.'),
};
const delivered = orNull(z.boolean(), 'Not known yet.').describe('Whether Teams took the post.');
const expires_at = z.string().optional().describe('ISO 8601.');
const questionState = z.enum(['pending', 'answered', 'expired', 'failed', 'not_found']);
const approvalState = z.enum(['pending', 'approved', 'rejected', 'expired', 'failed', 'not_found']);
export type QuestionState = z.output<typeof questionState>;
export type ApprovalState = z.output<typeof approvalState>;
const targetType = z.enum(['user', 'channel']);

export const HEALTH = {
  name: 'msteams_health_check',
  title: 'Check the Teams gateway',
  description:
    'Lists the people and channels that you may write to, says whether dry run is on, and names what is missing, ' +
    'such as a sign-in or a permission, with what to do. Sends nothing. Call it first, or after an error.',
  readOnly: true,
  input: z.object({}),
  output: z.object({
    status: z.enum(['ok', 'degraded']),
    service: z.string(),
    checks: z.record(z.string(), z.string()),
    dry_run: z.boolean(),
    allowed_user_ids: z.array(z.string()),
    allowed_channel_ids: z.array(z.string()),
    missing_scopes: z.array(z.string()),
  }),
} satisfies Contract;

export const NOTIFY = {
  name: 'msteams_send_notification',
  title: 'Send a Teams notification',
  description:
    'Sends a one-way message to an allowed person or channel in Microsoft Teams. Replies are not read: for an ' +
    'answer use msteams_ask_user. It has arrived only if delivered is true. With status pending it is stored and ' +
    'still on its way, so do not send it again.',
  readOnly: false,
  input: z.object({
    target_type: targetType,
    target_id: id.describe("A user's id or mail address, or a channel's id or link, as msteams_health_check lists it."),
    title: words(255).describe('Plain text.'),
    message: words(4000).describe('Plain text, shown as written.'),
    severity: z.enum(['info', 'low', 'medium', 'high', 'critical']),
    ...tracing,
  }),
  output: z.object({
    ...audited,
    status: z.enum(['success', 'pending', 'denied', 'error']).describe('Unless it is success, read the reason.'),
    notification_id: z.string().optional(),
    target_type: targetType.optional(),
    target_id: z.string().optional(),
    delivered,
  }),
} satisfies Contract;

export const ASK = {
  name: 'msteams_ask_user',
  title: 'Ask a person in Teams',
  description:
    'Puts a question to an allowed person in Microsoft Teams, and returns a request_id without waiting for the ' +
    'answer. Then call msteams_get_user_reply. Ask once, and include what they need to know: they cannot see your ' +
    'conversation. For permission to act, use msteams_request_approval.',
  readOnly: false,
  input: z.object({
    ...questionKey,
    question: words(2000).describe('Plain text, shown as written.'),
    expires_in_seconds,
    ...tracing,
  }),
  output: z.object({
    ...audited,
    request_id: z.string().optional(),
    target_user_id: z.string().optional(),
    state: questionState.optional(),
    expires_at,
    delivered,
  }),
} satisfies Contract;

export const GET_REPLY = {
  name: 'msteams_get_user_reply',
  title: "Get a person's reply",
  description:
    'Gives the state of a question from msteams_ask_user, and the reply once it is answered. Pass the same ' +
    'target_user_id, tool_name and requester_agent_id as in the question. Every state but pending is final. If a ' +
    'pending one has a reason, tell your user instead of waiting on.',
  readOnly: true,
  input: z.object({ request_id: id.min(20), ...questionKey, wait_seconds }),
  output: z.object({
    ...audited,
    request_id: z.string().optional(),
    state: questionState.optional(),
    reply: orNull(z.string(), 'They have not answered.').describe("The person's own words."),
  }),
} satisfies Contract;

export const REQUEST_APPROVAL = {
  name: 'msteams_request_approval',
  title: 'Request approval in Teams',
  description:
    'Asks an allowed person in Microsoft Teams to approve or reject an action, and returns an approval_id without ' +
    'waiting. This is not yet an approval: call msteams_get_approval, and act only once its state is approved.',
  readOnly: false,
  input: z.object({
    target_user_id: questionKey.target_user_id,
    title: words(255).describe('The action, in one line.'),
    description: words(5000).describe('Exactly what you will do, and why. Plain text, shown as written.'),
    risk_level: z.enum(['low', 'medium', 'high', 'critical']).optional(),
    action_fingerprint: z
      .string()
      .max(255)
      .optional()
      .describe('Such as a hash of the action. It comes back with the decision.'),
    expires_in_seconds,
    ...tracing,
  }),
  output: z.object({
    ...audited,
    approval_id: z.string().optional(),
    state: approvalState.optional(),
    expires_at,
    delivered,
  }),
} satisfies Contract;

export const GET_APPROVAL = {
  name: 'msteams_get_approval',
  title: 'Get the decision on an approval',
  description:
    'Gives the state of a request from msteams_request_approval. Only the state approved allows the action: status ' +
    "success alone does not. Every state but pending is final. After a decision, reason is the person's own. If a " +
    'pending one has a reason, tell your user instead of waiting on.',
  readOnly: true,
  input: z.object({ approval_id: id, wait_seconds }),
  output: z.object({
    ...audited,
    approval_id: z.string().optional(),
    state: approvalState.optional(),
    action_fingerprint: z.string().optional(),
  }),
} satisfies Contract;
