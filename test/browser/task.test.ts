import { expect, onTestFinished, test } from 'vitest';
import { setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';
import { ADDRESS, launchChromium, posts, visitorOf } from './visit.ts';

test('the first suggestion leads to a review, which can be revised, shown, applied, undone and published', async () => {
  const world = await setUp({ speed: 4, config: null });
  const demo = world.spawn(['demo']);
  const browser = await launchChromium();
  onTestFinished(async () => {
    await browser.close();
    await demo.stop();
  });
  const page = await browser.newPage();
  page.setDefaultTimeout(Number(process.env.TEST_PATIENCE_MS ?? 30_000));
  await page.goto((await until(() => demo.output.stdout.match(ADDRESS)))[0]);
  const { button, reply, threads: thread } = visitorOf(page);
  const reviews = posts(thread, 'q');
  const report = () => page.locator('#suggestions button').first().click();

  await report();
  expect(await reviews.locator('.added').innerText()).toContain('item.price * item.quantity');
  expect(await thread.getByRole('article').count()).toBe(3);
  expect(await button('@artemis cancel', thread).count()).toBe(0);
  await button('please add a test', thread).click();
  const revision = await reviews.nth(1).innerText();
  expect(revision).toContain('2 files changed');
  await reply(thread, 'diff');
  await posts(thread, 'r').getByText('=== cart.test.mjs').waitFor();
  await reply(thread, /apply \w{4}/.exec(revision)[0]);
  await thread.getByText('It is applied').waitFor();
  await button('@artemis cancel', thread).waitFor({ state: 'hidden' });
  await reply(thread, 'undo');
  await thread.getByText('I took the change out').waitFor();

  await button('Reset demo').click();
  await button('Reset', page.getByRole('dialog')).click();
  await thread.waitFor({ state: 'detached' });
  await report();
  await button('Thumbs up', reviews).click();
  await thread.getByText('It is committed on the branch artemis/').waitFor();
  await button('@artemis cancel', thread).waitFor({ state: 'hidden' });
});
