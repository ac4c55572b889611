import { execFileSync } from 'node:child_process';
import { chromium, type Locator, type Page } from 'playwright-core';

export function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath });
}

export const ADDRESS = /http:\/\/127\.0\.0\.1\S+/;

/** What a visitor does on the page. */
export function visitorOf(page: Page) {
  const button = (name: string, within: Page | Locator = page) => within.getByRole('button', { name, exact: true });
  const newPost = page.getByRole('textbox', { name: 'New post' });
  const threads = page.getByRole('region', { name: /^Thread:/ });

  async function type(box: Locator, text: string) {
    await box.fill(text);
    await box.press('Enter');
  }

  async function startThread(action: () => Promise<void>) {
    await newPost.waitFor();
    const thread = threads.nth(await threads.count());
    await action();
    await thread.waitFor();
    return thread;
  }

  return {
    page,
    button,
    newPost,
    threads,
    person: (name: string) => page.getByRole('radio', { name }),
    say: (text: string) => startThread(() => type(newPost, text)),
    pick: (suggestion: string) => startThread(() => button(`@artemis ${suggestion}`, page.locator('aside')).click()),
    reply: (thread: Locator, text: string) => type(thread.getByRole('textbox', { name: 'Reply' }), text),
  };
}

/** The agent's posts of one kind, by the letter in their signature. */
export const posts = (thread: Locator, letter: string) =>
  thread.getByRole('article').filter({ hasText: `AI agent · ${letter}.` });
