import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { ADDRESS, launchChromium, posts, visitorOf } from '../test/browser/visit.ts';

// Retakes the README's picture from the built demo: a colleague asks, and the owner approves.
const child = spawn(process.execPath, ['dist/teams-presence.js', 'demo'], { stdio: ['ignore', 'pipe', 'inherit'] });
const [greeting] = await once(child.stdout, 'data');
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1180, height: 800 } });
  await page.goto(String(ADDRESS.exec(greeting)));
  const { person, pick, button } = visitorOf(page);
  await person('Colleague').check();
  const thread = await pick('launch the frontend team');
  await person('Owner').check();
  await button('Thumbs up', posts(thread, 'q')).click();
  await posts(thread, 'a').waitFor();
  await page.mouse.move(0, 0);
  // The last edits of the earlier posts follow the answer.
  await page.waitForTimeout(5000);
  await page.screenshot({ path: 'docs/demo.png' });
} finally {
  await browser.close();
  child.kill();
}
