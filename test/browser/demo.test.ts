import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';

async function openDemo() {
  const world = await setUp({ speed: 1, config: null });
  const demo = world.spawn(['demo']);
  onTestFinished(() => demo.stop());
  const [url] = await until(() => demo.output.stdout.match(/http:\/\/127\.0\.0\.1\S+/));
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  await page.goto(url);
  const say = async (text) => {
    await page.getByRole('textbox', { name: 'New post' }).fill(text);
    await page.keyboard.press('Enter');
    return page.getByRole('region', { name: `Thread: ${text}` });
  };
  return { page, say, errors };
}

test('a mention is acknowledged, approved with a reaction and answered, and what was typed stays text', async () => {
  const { say, errors } = await openDemo();
  const thread = await say('@artemis launch the <b>frontend</b> team');
  await thread.getByText('Working on: launch the <b>frontend</b> team').waitFor();
  await thread
    .getByRole('article')
    .filter({ hasText: 'May I run this?' })
    .getByRole('button', { name: 'Thumbs up' })
    .click();
  await thread.getByText('team would be running now').waitFor();
  expect(await thread.getByRole('article').count()).toBe(4);
  expect(errors).toEqual([]);
});

test('a long turn shows its progress, and can be cancelled from the page', async () => {
  const { say } = await openDemo();
  const thread = await say('@artemis sweep learnings');
  await thread.getByText('so far').waitFor();
  await thread.getByRole('button', { name: '@artemis cancel' }).click();
  await thread.getByText('Cancelled after').waitFor();
  expect(await thread.innerText()).toContain('Cancelled by Dana');
});
