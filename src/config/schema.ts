import * as z from 'zod';
import { channelIdFrom, parseChannelLink, parseChatLink } from './channel-link.ts';

export const DEFAULT_COPILOT = 'copilot';
export const GUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

const name = z
  .string()
  .transform((value) => value.trim().replace(/^@/, '').replace(/\s+/g, ' ').normalize())
  .pipe(
    z
      .string()
      .regex(
        /^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._-]{0,39}$/u,
        'must be 1 to 40 letters, digits, spaces, dots, dashes or underscores',
      ),
  );

const id = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[\w.-]+$/, 'must be an id such as 6f1c2a9e-0b7d-4c55-9a3e-1d2f3a4b5c6d');

const channelId = z
  .string()
  .transform(channelIdFrom)
  .pipe(z.string().regex(/^19:[\w=.-]+@thread\.\w+$/, 'must look like 19:…@thread.tacv2'));

const channelLink = z.string().transform((link, context) => {
  const channel = parseChannelLink(link);
  if (!channel)
    context.addIssue('must be whole, as "Copy link" or "Get link to channel" in Teams gives it, with its groupId');
  return channel ?? z.NEVER;
});

const chatLink = z.string().transform((link, context) => {
  const chatId = parseChatLink(link);
  if (!chatId) context.addIssue('must be "notes", or what "Copy link" in Teams gives for a chat or a message in it');
  return chatId ?? z.NEVER;
});

const people = z.array(
  z
    .string()
    .trim()
    .toLowerCase()
    .regex(/^[^\s<>,;]+$/, 'must be one user id or mail address'),
);

const command = z
  .union([z.string().trim().min(1), z.array(z.string()).min(1)], {
    error: 'must be a command line, or a list of its words',
  })
  // "C:\tools" is valid JSON, with a tab in it.
  .refine((words) => !/\p{Cc}/u.test([words].flat()[0] ?? ''), 'must have each backslash twice, or / in paths');

const commandPattern = z
  .string()
  .trim()
  .refine((text) => /^[^\s*]/.test(text), 'must start with a program')
  .refine((text) => !/[|&;<>$`\n]/.test(text), 'must be one command, with none of | & ; < > $ `')
  .refine((text) => !/\S\*|\*\S/.test(text), 'must have each * as a word of its own')
  .refine((text) => text.split('"').length % 2 === 1, 'must close its quotation marks');

const shellLine = z.string().trim().min(1);

const tasks = z.strictObject({
  setup: shellLine.optional().describe('A command that makes a new worktree ready. It runs in the sandbox.'),
  check: shellLine.optional().describe('A command whose result each review shows. It runs in the sandbox.'),
  hosts: z
    .array(
      z
        .string()
        .trim()
        .toLowerCase()
        .regex(
          /^(\*\.)?[a-z\d]([a-z\d.-]*[a-z\d])?$/,
          'must be a host name such as example.com, with no https:// or path',
        ),
    )
    .default([])
    .describe('The hosts that a task may reach. With none, its network is off.'),
  readPaths: z.array(z.string().trim().min(1)).default([]).describe('More folders that a task may read.'),
});

const trigger = z.strictObject({
  from: z.string().trim().min(1).describe("The app's name, as Teams shows it above its posts."),
  contains: z.string().trim().default('').describe('Text that the post or its card must hold, in any case.'),
  instruction: z.string().trim().min(1).max(20_000).describe('What to do about it.'),
});

export const teamsConfigSchema = z.strictObject({
  teamId: id.describe("The team's id: groupId in a link to the channel."),
  channelId: channelId.describe("The channel's id."),
  tenantId: id.optional().describe('The tenant that az is asked for: tenantId in a link to the channel.'),
  channels: z
    .array(
      z.union([channelLink, z.strictObject({ teamId: id, channelId })], {
        error: 'must be a link to a channel, or its teamId and channelId',
      }),
    )
    .default([])
    .describe('More channels, by link or by ids.'),
  chats: z.array(chatLink).default([]).describe('The chats to listen in, by link. "notes" is your chat with yourself.'),
  allow: z
    .union([z.literal('members'), people], { error: 'must be "members" or a list of user ids or mail addresses' })
    .default('members')
    .describe("Who may instruct: the owner's organisation without its guests, or these people."),
  approvers: people.min(1).optional().describe('Who may approve a tool call. By default, the signed-in user.'),
  permissions: z.enum(['ask', 'allow', 'deny']).default('ask').describe("How the agent's tool calls are decided."),
  allowCommands: z
    .array(commandPattern)
    .default([])
    .describe('Commands that run with no approval. A * stands for any literal arguments.'),
  tasks: z
    .union([z.literal(false), tasks], { error: 'must be false, or hold setup, check, hosts or readPaths' })
    .prefault({})
    .describe("Changes are made in worktrees and reviewed. With false, they are made in the project's folder."),
  triggers: z.array(trigger).default([]).describe("Instructions that an app's posts set off."),
  dailyTurns: z
    .int()
    .min(0)
    .optional()
    .describe('How many instructions each person but the approvers may run in 24 hours.'),
  sessions: z.enum(['shared', 'thread']).default('shared').describe('One session for each channel, or each thread.'),
  agentCommand: command.optional().describe('Any ACP agent, run as given, in place of Copilot.'),
  maxAgeHours: z.number().positive().default(24).describe('An older instruction waits for "retry".'),
  auth: z
    .strictObject({ clientId: id, tenantId: id })
    .optional()
    .describe('Your own app registration, in place of az.'),
  bot: z
    .strictObject({
      appId: id,
      tenantId: id,
      connection: z
        .enum(['https', 'socket'])
        .default('https')
        .describe('How messages come: to a public address, or over sockets.'),
    })
    .optional()
    .describe('A registered bot, in place of polling.'),
});

/** Other top-level keys belong to the federation. */
export const configSchema = z.looseObject({
  federationName: name.describe('The handle that people mention.'),
  copilotCommand: command.default(DEFAULT_COPILOT).describe('How Copilot CLI is started.'),
  teamsConfig: teamsConfigSchema,
});

export const signInSchema = z.object({
  teamsConfig: z.object(teamsConfigSchema.pick({ auth: true, tenantId: true }).shape).default({}),
});

/** The rules for what `setup` and `login` are told. */
export const fields = { name, id, channelId, channelLink, chatLink };
