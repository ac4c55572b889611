import { autocomplete, confirm, isCancel, log, select, text } from '@clack/prompts';
import { explain, Problem } from '../runtime/problem.ts';
import { printable } from '../runtime/words.ts';
import type { Channel } from '../teams/address.ts';
import { TeamsError } from '../teams/errors.ts';
import type { GraphClient } from '../teams/graph/client.ts';
import { channelFrom, type LinkedChannel, nameFrom, peopleFrom } from './answers.ts';

export async function askWhetherBot(): Promise<boolean> {
  log.message(
    [
      'As myself: it posts under your name, and notices a mention within half a minute. Needs the Azure CLI.',
      "As a bot: it has its own name and buttons, and hears at once. Needs Microsoft's Teams CLI,",
      'and the right to add an app to the team. It uses a service that is still in preview.',
    ].join('\n'),
  );
  const options = [
    { value: false, label: 'As myself' },
    { value: true, label: 'As a bot' },
  ];
  return answered<boolean>(await select({ message: 'How should the agent appear in Teams?', options }));
}

export function askName(current?: string): Promise<string> {
  return ask('What name will people mention?', 'such as artemis', nameFrom, current);
}

/** Only a signed-in user has a list of channels to pick from. */
export async function askChannel(graph: GraphClient | null, current?: Channel): Promise<LinkedChannel> {
  if (current && (await askYes(`Keep the channel ${current.channelId}?`))) return current;
  const message = 'Paste a link to the channel (in Teams, ⋯ beside its name)';
  if (!graph) return ask(message, 'https://teams.microsoft.com/l/channel/…', channelFrom);
  for (;;) {
    const pasted = await ask(message, 'or press Enter to pick from a list', (link) =>
      link ? channelFrom(link) : null,
    );
    if (pasted) return pasted;
    try {
      const teamId = await pick(graph, 'team', '/me/joinedTeams');
      return { teamId, channelId: await pick(graph, 'channel', `/teams/${encodeURIComponent(teamId)}/channels`) };
    } catch (error) {
      if (!(error instanceof TeamsError)) throw error;
      log.warn(printable(`${explain(error)} A link needs no list.`));
    }
  }
}

/** Asks until `resolve` accepts everyone who is named. */
export async function askApprovers<T>(resolve: (entries: string[]) => Promise<T>): Promise<T> {
  for (let typed = ''; ; ) {
    const entries = await ask('Who else may approve?', 'mail addresses, or Enter for nobody else', peopleFrom, typed);
    typed = entries.join(', ');
    try {
      return await resolve(entries);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      log.warn(printable(explain(error)));
    }
  }
}

export async function askYes(message: string): Promise<boolean> {
  return answered<boolean>(await confirm({ message }));
}

async function ask<T>(message: string, placeholder: string, read: (typed: string) => T, initialValue = ''): Promise<T> {
  const validate = (typed = ''): string | undefined => {
    try {
      read(typed.trim());
      return undefined;
    } catch (error) {
      return explain(error);
    }
  };
  return read(answered<string>(await text({ message, placeholder, initialValue, validate })).trim());
}

async function pick(graph: GraphClient, what: string, firstPage: string): Promise<string> {
  const call = { doing: `list your ${what}s` };
  const found = await graph.list<{ id: string; displayName: string }>(`${firstPage}?$select=id,displayName`, call);
  const options = found.map(({ id, displayName }) => ({ value: id, label: printable(displayName) }));
  if (!options.length) throw new TeamsError('gone', `The signed-in user has no ${what}.`);
  options.sort((a, b) => a.label.localeCompare(b.label));
  const validate = (value: unknown): string | undefined => (value ? undefined : `No ${what} matches that.`);
  return answered<string>(await autocomplete({ message: `Which ${what}?`, options, maxItems: 10, validate }));
}

function answered<T>(answer: T | symbol): T {
  if (isCancel(answer)) throw new Problem('Setup was cancelled. The project has not changed.');
  return answer as T;
}
