// A clock that runs fast from `origin` until an hour has passed on it, and then at its true speed.
const SPEED = 60;
export const FAST_MS = 3_700_000 / SPEED;
const trueNow = Date.now;

export const gainedMs = (origin) => Math.min(trueNow() - origin, FAST_MS) * (SPEED - 1);

// Preloaded into the daemon, it sets the daemon's clocks and timers by that.
const origin = Number(process.env.QUIET_HOUR_ORIGIN);
if (origin) {
  const elapsed = performance.now.bind(performance);
  const [timeout, interval] = [setTimeout, setInterval];
  const scaled = (ms) => {
    const fastMs = Math.min(ms / SPEED, Math.max(0, origin + FAST_MS - trueNow()));
    return ms - fastMs * (SPEED - 1);
  };
  Date.now = () => trueNow() + gainedMs(origin);
  performance.now = () => elapsed() + gainedMs(origin);
  globalThis.setTimeout = (callback, ms = 0, ...args) => timeout(callback, scaled(ms), ...args);
  globalThis.setInterval = (callback, ms = 0, ...args) => interval(callback, scaled(ms), ...args);
}
