import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { ADDRESS, launchChromium, posts, visitorOf } from '../test/browser/visit.ts';

// Retakes the README's picture from the built demo: a colleague reports a bug, and the fix waits for the owner.
const child = spawn(process.execPath, ['dist/teams-presence.js', 'demo'], { stdio: ['ignore', 'pipe', 'inherit'] });
const [greeting] = await once(child.stdout, 'data');
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1180, height: 1010 } });
  await page.goto(String(ADDRESS.exec(greeting)));
  const { person, pick } = visitorOf(page);
  await person('Colleague').check();
  const thread = await pick('the cart charges for one mug when I order three');
  await person('Owner').check();
  await posts(thread, 'q').waitFor();
  await page.mouse.move(0, 0);
  // The last edits of the earlier posts follow the review.
  await page.waitForTimeout(5000);
  await page.screenshot({ path: 'docs/demo.png' });
} finally {
  await browser.close();
  child.kill();
}
