// Preloaded into the command under test, so that its waits and its clock run as fast as the simulator's.
const { origin, speed, skewMs } = JSON.parse(process.env.TEST_CLOCK);
const real = { now: Date.now, elapsed: performance.now.bind(performance), timeout: AbortSignal.timeout };

// On this signal the wall clock is set, as by a time service, and the monotonic one goes on as before.
let stepMs = 0;
if (process.env.TEST_CLOCK_STEP) process.on('SIGUSR2', () => (stepMs += Number(process.env.TEST_CLOCK_STEP)));

Date.now = () => Math.floor(origin + (real.now() - origin) * speed + skewMs + stepMs);
performance.now = () => real.elapsed() * speed;
for (const name of ['setTimeout', 'setInterval']) {
  const schedule = globalThis[name];
  globalThis[name] = (callback, ms = 0, ...args) => schedule(callback, ms / speed, ...args);
}
// Deadlines bound real work, which does not get faster: they shrink to 3 s at the least.
AbortSignal.timeout = (ms) => real.timeout.call(AbortSignal, Math.ceil(Math.max(Math.min(ms, 3000), ms / speed)));
