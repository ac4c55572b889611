/** The `from` of a bot's, a workflow's or a webhook's post, as Graph gives it. */
export const app = (displayName) => ({
  user: null,
  application: { id: 'b1c2', displayName, applicationIdentityType: 'bot' },
});

/** A pipeline's Adaptive Card, for `sim.say(html, rest)`. */
export function failedBuild(title, facts = {}) {
  const body = [
    { type: 'TextBlock', text: title },
    { type: 'FactSet', facts: Object.entries(facts).map(([name, value]) => ({ title: name, value })) },
  ];
  const content = JSON.stringify({ type: 'AdaptiveCard', version: '1.5', body });
  return {
    html: '<attachment id="card"></attachment>',
    from: app('Azure Pipelines'),
    attachments: [{ id: 'card', contentType: 'application/vnd.microsoft.card.adaptive', content }],
  };
}
