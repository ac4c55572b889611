import { createComposer } from './composer.js';
import { paintAvatar } from './message.js';
import { act, listen, state } from './server.js';
import { fromTemplate } from './template.js';
import { createThread } from './thread.js';

const ROLES = { owner: 'instructs and approves', colleague: 'instructs', guest: 'from outside' };
const FOR_STAND_IN = [
  ['status of all teams', 'A table'],
  ['launch the frontend team', 'Asks for a 👍 first'],
  ['sweep learnings from all teams', 'Live progress, time to cancel'],
  ['draft the release notes', 'Asks you a question'],
  ['write the yearly report', 'A long answer'],
  ['deploy to staging', 'A failure'],
];
const FOR_REAL_AGENT = [
  ['what does this project do?', 'Reads the project'],
  ['show the last three commits', 'Needs a shell command'],
];
const CHAT_COMMANDS = [
  ['status', 'What is running and waiting'],
  ['help', 'What it understands'],
];

const $ = (selector) => document.querySelector(selector);
const feed = $('#feed');
const threads = new Map();

function showPeople() {
  for (const [role, ability] of Object.entries(ROLES)) {
    const [label, part] = fromTemplate('person');
    paintAvatar(part('.avatar'), state.people[role]);
    part('b').textContent = role[0].toUpperCase() + role.slice(1);
    part('small').textContent = `${state.people[role].name.split(' ')[0]}, ${ability}`;
    part('input').checked = role === state.role;
    part('input').addEventListener('change', () => {
      state.role = role;
      for (const thread of threads.values()) thread.refresh();
    });
    $('#people').append(label);
  }
}

function post(text) {
  feed.scrollTop = feed.scrollHeight;
  return act('POST', 'messages', { text });
}

function showSuggestions(suggestions) {
  for (const [instruction, effect] of suggestions) {
    const [button, part] = fromTemplate('suggestion');
    part('span').textContent = instruction;
    part('small').textContent = effect;
    button.title = `@${state.name} ${instruction}`;
    button.ariaLabel = button.title;
    button.addEventListener('click', () => post(button.title));
    $('#suggestions').append(button);
  }
}

function setUp({ name, people, agentLabel, scripted }) {
  Object.assign(state, { name, people });
  $('#handle').textContent = `@${name}`;
  $('#agent').textContent = scripted
    ? `@${name} is a scripted stand-in, not an AI`
    : `@${name} is ${agentLabel}: it can really run commands`;
  $('#agent').classList.toggle('real', !scripted);
  showPeople();
  showSuggestions([...(scripted ? FOR_STAND_IN : FOR_REAL_AGENT), ...CHAT_COMMANDS]);
  const placeholder = `Start a post with @${name}`;
  $('footer').append(createComposer({ label: 'New post', action: 'Post', placeholder, send: post }));
}

function show(message) {
  $('#welcome').hidden = true;
  if (!threads.has(message.threadId)) {
    threads.set(message.threadId, createThread(message.threadId));
    feed.append(threads.get(message.threadId).element);
  }
  return threads.get(message.threadId).show(message);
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

listen({
  onChannel(channel) {
    if (!state.name) setUp(channel);
    keepingPlace(() => channel.messages.forEach(show));
  },
  onChange(message) {
    keepingPlace(() => {
      if (show(message) && message.byAgent) $('#news').replaceChildren(`New post by ${state.name}`);
    });
  },
});
