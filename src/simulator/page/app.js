import { createComposer } from './composer.js';
import { $, confirmed, fromTemplate, ignoreDoubleClicks } from './dom.js';
import { paintAvatar } from './message.js';
import { act, state, watch } from './server.js';
import { mention, suggestions } from './suggestions.js';
import { createThread } from './thread.js';

const ROLES = { owner: 'instructs and approves', colleague: 'instructs', guest: 'from outside' };
const TITLE = document.title;

const feed = $('#feed');
const threads = new Map();
const requestLinks = document.querySelectorAll('.to-request');
let channel;

function showPeople() {
  for (const [role, ability] of Object.entries(ROLES)) {
    const [label, part] = fromTemplate('person');
    paintAvatar(part('.avatar'), state.people[role]);
    part('b').textContent = role[0].toUpperCase() + role.slice(1);
    part('small').textContent = `${state.people[role].name.split(' ')[0]}, ${ability}`;
    part('input').checked = role === state.role;
    part('input').addEventListener('change', () => {
      state.role = role;
      sessionStorage.setItem('role', role);
      showMessages();
    });
    $('#people').append(label);
  }
}

function post(text) {
  feed.scrollTop = feed.scrollHeight;
  return act('POST', 'messages', { text });
}

function showSuggestions() {
  for (const { instruction, effect } of suggestions()) {
    const [button, part] = fromTemplate('suggestion');
    part('span').textContent = instruction;
    part('small').textContent = effect;
    button.title = mention(instruction);
    button.ariaLabel = button.title;
    button.addEventListener('click', () => {
      // From there, the next Tab reaches the way to an open request.
      $('footer').focus();
      post(button.title);
    });
    $('#suggestions').append(button);
  }
}

async function reset() {
  const detail = 'This empties the channel, stops the agent’s work and forgets what was always allowed.';
  if (!(await confirmed({ question: 'Reset the demo?', detail, action: 'Reset' }))) return;
  document.body.inert = true;
  await act('POST', 'reset');
  document.body.inert = false;
}

/** Goes to the oldest open request, and from then on to each in turn. */
let lastVisited;
function goToRequest() {
  const open = [...feed.querySelectorAll('.open-request')];
  lastVisited = open[(open.indexOf(lastVisited) + 1) % open.length];
  lastVisited.scrollIntoView({ block: 'start' });
  lastVisited.querySelector('[data-emoji]').focus({ preventScroll: true });
}

function showRequests() {
  const count = channel.messages.filter(({ awaitsApproval }) => awaitsApproval).length;
  const whose = state.role === 'owner' ? 'your' : 'the owner’s';
  for (const link of requestLinks) {
    link.hidden = !count;
    link.textContent = `${count > 1 ? `${count} requests wait` : 'A request waits'} for ${whose} 👍`;
  }
  document.title = count ? `(${count}) ${TITLE}` : TITLE;
}

function setUp({ name, people, agentLabel, scripted }) {
  Object.assign(state, { name, people, scripted });
  $('#handle').textContent = `@${name}`;
  $('#agent').textContent = scripted
    ? `@${name} is a scripted stand-in, not an AI`
    : `@${name} is ${agentLabel}: it can really run commands`;
  $('#agent').classList.toggle('real', !scripted);
  showPeople();
  showSuggestions();
  const placeholder = `Start a post with @${name}`;
  $('footer').append(createComposer({ draftKey: 'post', label: 'New post', action: 'Post', placeholder, send: post }));
  $('#reset').addEventListener('click', reset);
  for (const link of requestLinks) link.addEventListener('click', goToRequest);
}

function showMessages() {
  const byThread = Map.groupBy(channel.messages, ({ threadId }) => threadId);
  for (const [id, { element }] of threads) {
    if (byThread.has(id)) continue;
    element.remove();
    threads.delete(id);
  }
  for (const [id, messages] of byThread) {
    if (!threads.has(id)) {
      threads.set(id, createThread(id, post));
      feed.append(threads.get(id).element);
    }
    threads.get(id).show(messages);
  }
  $('#welcome').hidden = threads.size > 0;
  showRequests();
}

/** Follows the end of the channel, or the box being typed in, unless the reader has scrolled away from it. */
function keepingPlace(change) {
  const focused = document.activeElement;
  const { top, bottom } = focused.getBoundingClientRect();
  const frame = feed.getBoundingClientRect();
  const typing = focused.matches('#feed textarea') && top >= frame.top && bottom <= frame.bottom;
  const atEnd = feed.scrollHeight - feed.scrollTop - feed.clientHeight < 80;
  change();
  if (atEnd) feed.scrollTop = feed.scrollHeight;
  if (typing) focused.scrollIntoView({ block: 'nearest' });
}

ignoreDoubleClicks();
watch((latest) => {
  if (!channel) setUp(latest);
  const added = channel ? latest.messages.slice(channel.messages.length) : [];
  channel = latest;
  keepingPlace(showMessages);
  if (added.some(({ byAgent }) => byAgent)) $('#news').replaceChildren(`New post by ${state.name}`);
});
