import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';
import { ADDRESS, launchChromium, posts, visitorOf } from './visit.ts';

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };
const PATIENCE_MS = Number(process.env.TEST_PATIENCE_MS ?? 30_000);
const eventually = (read) => expect.poll(read, { timeout: PATIENCE_MS });

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

/** A test that acts while a scene is still at work asks for `speed: 1`. */
async function openDemo({ speed = 4, device = {} } = {}) {
  const world = await setUp({ speed, config: null });
  const demo = world.spawn(['demo']);
  const context = await browser.newContext(device);
  const errors = [];
  context.setDefaultTimeout(PATIENCE_MS);
  context.on('weberror', (error) => errors.push(error.error()));
  onTestFinished(async () => {
    await context.close();
    await demo.stop();
    expect(errors).toEqual([]);
  });
  const [url] = await until(() => demo.output.stdout.match(ADDRESS));
  async function openTab() {
    const page = await context.newPage();
    await page.goto(url);
    return visitorOf(page);
  }
  return { ...(await openTab()), openTab, demo };
}

test('a chart shows as a picture, and its figures can be downloaded', async () => {
  const { page, pick } = await openDemo();
  const thread = await pick('chart the sales');
  await eventually(() => thread.locator('img').evaluate((image) => image.naturalWidth)).toBe(400);
  const [download] = await Promise.all([page.waitForEvent('download'), thread.getByRole('link').click()]);
  expect(download.suggestedFilename()).toMatch(/^sales-\w+\.csv$/);
  expect(readFileSync(await download.path(), 'utf8')).toMatch(/^month,mugs\nJan,120\n/);
});

test('a mention is acknowledged, approved with a reaction and answered, and what was typed stays text', async () => {
  const { say, button } = await openDemo();
  const thread = await say('@artemis launch the <b>frontend</b> team');
  await button('Thumbs up', posts(thread, 'q')).click();
  await thread.getByText('team would be running now').waitFor();
  expect(await thread.getByRole('article').first().innerText()).toContain('launch the <b>frontend</b> team');
  expect(await thread.getByRole('article').count()).toBe(4);
});

test('a reload keeps the person and every draft, but none that was sent', async () => {
  const { page, say, button, person, newPost } = await openDemo();
  await person('Colleague').check();
  const thread = await say('lunch?');
  await eventually(() => newPost.inputValue()).toBe('');
  await page.reload();
  expect(await newPost.inputValue()).toBe('');
  expect(await person('Colleague').isChecked()).toBe(true);
  await button('Edit').click();
  const boxes = ['Edit message', 'Reply', 'New post'].map((name) => page.getByRole('textbox', { name }));
  for (const [index, box] of boxes.entries()) await box.fill(`draft ${index}`);
  await page.reload();
  expect(await Promise.all(boxes.map((box) => box.inputValue()))).toEqual(['draft 0', 'draft 1', 'draft 2']);
  await button('Thumbs up', thread).click();
  await eventually(() => button('Thumbs up', thread).getAttribute('title')).toBe('Ravi Menon');
});

test('code is shown and echoed as typed, and plays no scene', async () => {
  const { say } = await openDemo();
  const loose = 'def __init__(self):\n    a*b*c\n\t# **d**';
  const thread = await say(`@artemis ${loose}\n\`\`\`java\nList<Long> ids;\n\`\`\``);
  for (const message of [thread.getByRole('article').first(), posts(thread, 'a').first()]) {
    const text = (await message.innerText()).replaceAll('\u00a0', ' ');
    expect(text).toContain(loose);
    expect(text).toContain('List<Long> ids;');
  }
});

test('a double click is one action', async () => {
  const { page, button, threads, say } = await openDemo();
  await button('@artemis help').dblclick({ delay: 60 });
  await posts(threads.first(), 'r').waitFor();
  expect(await threads.count()).toBe(1);
  const thumb = button('Thumbs up', posts(threads.first(), 'r'));
  await thumb.click();
  await eventually(() => thumb.getAttribute('aria-pressed')).toBe('true');
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await say('done');
  expect(await thumb.getAttribute('aria-pressed')).toBe('true');
});

test('eight tabs all work', async () => {
  const { openTab, threads } = await openDemo();
  for (let tab = 2; tab < 8; tab++) await openTab();
  await (await openTab()).say('from the last tab');
  await threads.getByText('from the last tab').waitFor();
});

test('an open request that is out of sight is announced, and two keys lead to its 👍', async () => {
  const { page, pick, say, button } = await openDemo();
  const thread = await pick('launch the frontend team');
  const thumb = button('Thumbs up', posts(thread, 'q'));
  await thumb.waitFor();
  await say('a long remark\n'.repeat(50));
  const inSight = async () => (await thumb.boundingBox()).y > 0;
  expect(await inSight()).toBe(false);
  expect(await page.title()).toMatch(/^\(1\)/);
  const sign = page.locator('footer').getByRole('button', { name: 'A request waits for your 👍' });
  await sign.click();
  expect(await inSight()).toBe(true);

  await page.reload();
  await sign.waitFor();
  for (const key of ['Tab', 'Enter', 'Enter']) await page.keyboard.press(key);
  await posts(thread, 'a').waitFor();
  await sign.waitFor({ state: 'hidden' });
});

test('a reset empties the channel in every tab, and forgets what was always allowed', async () => {
  const { page, pick, reply, button, threads, openTab, demo } = await openDemo();
  const thread = await pick('launch the frontend team');
  const [, code] = /approve (\w{4})/.exec(await posts(thread, 'q').innerText());
  await reply(thread, `always ${code}`);
  await posts(thread, 'a').waitFor();
  await posts(await pick('launch the frontend team'), 'a').waitFor();
  await posts(await pick('sweep learnings from all teams'), 'k').waitFor();
  const other = await openTab();
  await other.threads.first().waitFor();

  await button('Reset demo').click();
  await button('Reset', page.getByRole('dialog')).click();
  for (const list of [threads, other.threads]) await eventually(() => list.count()).toBe(0);
  await button('Thumbs up', posts(await pick('launch the frontend team'), 'q')).click();
  await posts(threads, 'a').waitFor();
  expect((await demo.stop()).code).toBe(0);
});

test('the release scene goes on, whatever other scene the answer names', async () => {
  const { pick, reply } = await openDemo();
  const thread = await pick('draft the release notes');
  await posts(thread, 'a').waitFor();
  await reply(thread, 'deploy them to staging please');
  await thread.getByText('would be on staging now').waitFor();
});

test('the cancel button stops the work, and is there only while there is some', async () => {
  const { pick, reply, button } = await openDemo({ speed: 1 });
  for (const [suggestion, ending] of Object.entries({ help: 'r', 'status of all teams': 'a' })) {
    const finished = await pick(suggestion);
    await posts(finished, ending).waitFor();
    expect(await button('@artemis cancel', finished).count()).toBe(0);
  }
  const thread = await pick('sweep learnings from all teams');
  await posts(thread, 'k').waitFor();
  await reply(thread, '@artemis status');
  await posts(thread, 'r').waitFor();
  await button('@artemis cancel', thread).click();
  await button('@artemis cancel', thread).waitFor({ state: 'hidden' });
  expect(await thread.innerText()).toContain('Cancelled');
});

test('a message is deleted only after a confirmation', async () => {
  const { page, say, button } = await openDemo();
  const [kept, dropped] = [await say('keep me'), await say('drop me')];
  await button('Delete', kept).click();
  await button('Keep it').click();
  await button('Delete', dropped).click();
  await button('Delete', page.getByRole('dialog')).click();
  await dropped.getByText('This message was deleted.').waitFor();
  expect(await kept.innerText()).toContain('keep me');
});

test('on a phone every button fits a finger, 👍 and 👎 stand apart, and nothing overflows', async () => {
  const { page, pick, button } = await openDemo({ device: PHONE });
  const request = posts(await pick('launch the frontend team'), 'q');
  const [up, down] = await Promise.all(['up', 'down'].map((way) => button(`Thumbs ${way}`, request).boundingBox()));
  expect(down.x - up.x - up.width).toBeGreaterThanOrEqual(8);
  for (const one of await page.locator('main').getByRole('button').all()) {
    const { x, width, height } = await one.boundingBox();
    expect(Math.min(width, height)).toBeGreaterThanOrEqual(44);
    expect(x + width).toBeLessThanOrEqual(PHONE.viewport.width);
  }
});

test('a hint offers a correction while the agent works, and the agent follows it', async () => {
  const { pick, button } = await openDemo({ speed: 1 });
  const thread = await pick('add a cache to the orders API');
  await button('no, keep it in memory', thread).click();
  await thread.getByText('Correct it with a plain reply').waitFor({ state: 'hidden' });
  expect(await posts(thread, 'a').innerText()).toContain('cached in memory');
  expect(await button('@artemis cancel', thread).count()).toBe(0);
});

test('a hint leads to asking something else while a request waits, and to approving it later', async () => {
  const { pick, button, threads } = await openDemo();
  const thread = await pick('upgrade the dependencies');
  await button('@artemis status of all teams', thread).click();
  await posts(threads.nth(1), 'a').waitFor();
  await button('Thumbs up', posts(thread, 'q')).click();
  await thread.getByText('would be up to date now').waitFor();
  await button('@artemis cancel', thread).waitFor({ state: 'hidden' });
});
