/** What the server said about the channel, and the role that the visitor has chosen. */
export const state = { role: 'owner', name: '', people: {} };

export const me = () => state.people[state.role];

function showProblem(text) {
  document.querySelector('#problem').textContent = text;
}

/** Acts as the chosen person. Tells whether it worked, and shows the reason if not. */
export async function act(method, path, details = {}) {
  try {
    const response = await fetch(path, { method, body: JSON.stringify({ as: state.role, ...details }) });
    showProblem(response.ok ? '' : await response.text());
    return response.ok;
  } catch {
    showProblem('That was not sent: the demo has stopped.');
    return false;
  }
}

export function listen({ onChannel, onChange }) {
  const events = new EventSource('events');
  events.addEventListener('channel', ({ data }) => onChannel(JSON.parse(data)));
  events.addEventListener('change', ({ data }) => onChange(JSON.parse(data)));
  events.addEventListener('open', () => showProblem(''));
  events.addEventListener('error', () => showProblem('The demo has stopped. Start it again and open its new address.'));
}
