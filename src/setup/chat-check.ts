import { Problem } from '../runtime/problem.ts';
import { count } from '../runtime/words.ts';
import { NOTES_ID } from '../teams/address.ts';
import { savedLogin } from '../teams/auth/logins.ts';
import { missingScopes } from '../teams/auth/scopes.ts';
import { failedAs } from '../teams/errors.ts';
import { tryReading } from '../teams/graph/messages.ts';
import { consentRemedy } from './consent.ts';
import type { Check } from './findings.ts';

/** Reads each listed chat. */
export const chatsCheck: Check = {
  name: 'chats',
  needs: ['config', 'sign-in'],
  async run({ config, graph, auth }) {
    const { chats, bot } = config();
    if (bot && chats.includes(NOTES_ID)) {
      const hint = 'Write to the bot in its personal chat, and take "notes" out of teamsConfig.chats.';
      return { status: 'warning', detail: 'A bot cannot read your notes.', hint };
    }
    if (bot) return `${count(chats.length, 'chat')} open to members. The bot hears those that it has been added to.`;
    const lacking = missingScopes('chat', await graph.tokens.get()).filter((scope) => scope !== 'Chat.Create');
    if (lacking.length) {
      const detail = `To listen in teamsConfig.chats, the token lacks ${lacking.join(', ')}.`;
      return { status: 'failed', detail, ...consentRemedy('chat', lacking, savedLogin(auth)) };
    }
    for (const chatId of chats) {
      const address = { kind: 'chat', chatId } as const;
      await tryReading(graph, address, `read ${chatId}`).catch((error) => {
        if (!failedAs(error, 'gone', 'forbidden')) throw error;
        throw new Problem(
          error.message,
          'Check that the signed-in user is in that chat, or take it out of teamsConfig.chats.',
        );
      });
    }
    return `${count(chats.length, 'chat')} read.`;
  },
};
