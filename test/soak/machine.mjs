// Preloaded after fast-time.cjs, so that all the processes of one run see their machine's clock being set.
import { readFileSync, watch } from 'node:fs';

const read = () => Number(readFileSync(process.env.TEST_CLOCK_OFFSET, 'utf8'));
const { now } = Date;
watch(process.env.TEST_CLOCK_OFFSET, () => (offsetMs = read())).unref();
let offsetMs = read();
Date.now = () => now() + offsetMs;

// A full disk sends no signal, but the limit on a file's size that stands in for one does.
process.on('SIGXFSZ', () => undefined);

// A socket's 30 s of silence bound real work. On the fast clock a catch-up outlasts them, and so would cause the next.
const schedule = setTimeout;
globalThis.setTimeout = (callback, ms, ...args) => schedule(callback, ms === 30_000 ? 10 * ms : ms, ...args);
