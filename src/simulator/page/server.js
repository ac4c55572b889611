const POLL_MS = 300;

/** What the server said about the channel, and the role that this tab has chosen. */
export const state = { role: sessionStorage.getItem('role') ?? 'owner', name: '', people: {}, scripted: false };

export const me = () => state.people[state.role];

let showChannel;
let seen;
let reading = Promise.resolve();
let stopped = false;

function showProblem(text) {
  const problem = document.querySelector('#problem');
  if (problem.textContent !== text) problem.textContent = text;
}

async function readChannel() {
  const response = await fetch(`channel?seen=${seen}`).catch(() => undefined);
  if (!response?.ok) showProblem('The demo has stopped. Start it again and open its new address.');
  else if (stopped) showProblem('');
  stopped = !response?.ok;
  if (response?.status !== 200) return;
  const channel = await response.json();
  seen = channel.version;
  showChannel(channel);
}

/** One read at a time, so that an older channel never replaces a newer one. */
function refresh() {
  reading = reading.then(readChannel).catch(reportError);
  return reading;
}

/** Acts as the chosen person. Tells whether it worked, and shows the reason if not. */
export async function act(method, path, details = {}) {
  const body = JSON.stringify({ as: state.role, ...details });
  const response = await fetch(path, { method, body }).catch(() => undefined);
  if (response) showProblem(response.ok ? '' : await response.text());
  await refresh();
  return Boolean(response?.ok);
}

/** It polls, because a browser opens only six connections to a server, and a stream would hold one for each tab. */
export async function watch(onChannel) {
  showChannel = onChannel;
  document.addEventListener('visibilitychange', refresh);
  for (;;) {
    await refresh();
    await new Promise((resolve) => setTimeout(resolve, stopped ? 10 * POLL_MS : POLL_MS));
  }
}
