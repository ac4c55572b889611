import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { ALERT_VARIABLE } from '../secrets/values.ts';
import { asTeamsError } from '../teams/errors.ts';
import { alertUrl, reachWebhook, ring } from '../teams/webhook.ts';
import type { Check } from './findings.ts';

export const alertSteps = (): string =>
  [
    'Teams does not notify you of posts in your own name. To have your phone ring when something waits for you:',
    '  1. In Teams, open Apps, then Workflows, and pick "Send webhook alerts to a chat".',
    '  2. Choose a chat that only you read, and copy the URL.',
    `  3. Set ${ALERT_VARIABLE} to it, in quotes. Try it with ${ourCommand('doctor --ring')}, and start the daemon again.`,
  ].join('\n');

export const alertCheck: Check = {
  name: 'alerts',
  needs: ['network'],
  async run(subject) {
    if (!process.env[ALERT_VARIABLE]?.trim()) {
      if (subject.ring) throw new Problem(`${ALERT_VARIABLE} is not set.`, alertSteps());
      return null;
    }
    const url = alertUrl();
    // Unquoted, a shell ends the URL at its first &.
    if (/\.(logic\.azure|powerplatform)\.com$/.test(url.hostname) && !url.searchParams.get('sig')) {
      const hint =
        'Put the whole URL in quotes. If it has no sig, let "Anyone" trigger the workflow and copy it again.';
      throw new Problem(`${ALERT_VARIABLE} lacks its sig parameter.`, hint);
    }
    if (/(^|\.)webhook\.office\.com$/.test(url.hostname)) {
      throw new Problem(`${ALERT_VARIABLE} names an Office 365 connector, and those have ended.`, alertSteps());
    }
    if (subject.ring) {
      await ring(url, { words: 'Teams Presence can ring this phone.' });
      return 'The webhook took a test alert. If none arrives, see the run history of the workflow.';
    }
    const error = await reachWebhook(url).catch(asTeamsError);
    if (error) return { status: 'warning', detail: error.message, hint: error.hint };
    return `The webhook's host answers. ${ourCommand('doctor --ring')} sends a test alert.`;
  },
};
