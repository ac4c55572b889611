import { indexBy } from './record.ts';

export const GATEWAY_CHECKS = [
  [1, 'gateway answer wrong', answerWrong],
  [3, 'gateway post not once', postNotOnce],
];

export const gatewaySeen = ({ gatewayCalls }) => ({
  'gateway posts delivered': gatewayCalls.filter(({ result }) => result?.delivered).length,
  'gateway answers': gatewayCalls.filter(({ outcome, said }) => said && outcome?.state === said.state).length,
});

/** A call whose gateway was killed has no result, and may or may not be posted. */
function* postNotOnce(record) {
  const postsOf = indexBy(record.allPosts, ({ versions }) => /\bcall\d+\b/.exec(versions[0])?.[0]);
  for (const { name, inChat, result, outcome } of record.gatewayCalls) {
    const count = postsOf(name).length;
    // A bot cannot read its chats back, so there a post in doubt is given up.
    const mayBeGivenUp = inChat && record.isBot;
    const promised = result?.delivered === null && result.status !== 'error' && outcome?.state !== 'failed';
    const least = Number(result?.delivered === true || (promised && !mayBeGivenUp));
    const most = Number(!result || result.delivered === true || result.delivered === null);
    if (count < least || count > most) yield `${count} posts of ${name}, after ${JSON.stringify(result)}`;
  }
}

/** People answer every request that they see, and the agent hears just that. */
function* answerWrong({ gatewayCalls }) {
  for (const { name, result, said, outcome } of gatewayCalls.filter((call) => call.result?.state === 'pending')) {
    const words = outcome?.reply ?? outcome?.reason ?? null;
    const right = outcome?.state === 'failed' || (said && outcome?.state === said.state && words === said.words);
    if (!right) yield `${name} was told ${JSON.stringify(said)}, but gave ${JSON.stringify(outcome ?? result)}`;
  }
}
