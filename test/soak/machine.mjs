// Preloaded after fast-time.mjs, so that all the processes of one run see their machine's clock being set.
import { readFileSync, watch } from 'node:fs';

const read = () => Number(readFileSync(process.env.TEST_CLOCK_OFFSET, 'utf8'));
const { now } = Date;
watch(process.env.TEST_CLOCK_OFFSET, () => (offsetMs = read())).unref();
let offsetMs = read();
Date.now = () => now() + offsetMs;

// A full disk sends no signal, but the limit on a file's size that stands in for one does.
process.on('SIGXFSZ', () => undefined);
