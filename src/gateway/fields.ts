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
export const asker = {
  target_user_id: id.describe("The person's user id or mail address, as msteams_health_check lists it."),
  tool_name: words(255).default('msteams_ask_user').describe('A label. The question and its look-up must agree on it.'),
  requester_agent_id: words(255)
    .default('unknown')
    .describe('Your name. The question and its look-up must agree on it.'),
};
