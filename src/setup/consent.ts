import { findProject } from '../config/project.ts';
import { ourCommand } from '../runtime/invocation.ts';
import type { AppRegistration } from '../teams/auth/logins.ts';
import { FEATURES, type Feature, scopesFor } from '../teams/auth/scopes.ts';

/** What an administrator must agree to. */
export interface Consent {
  features: Feature[];
  scopes: string[];
  /** Without one the token is az's, whose scopes are fixed. */
  registration?: AppRegistration;
}

/** How to get scopes that the token lacks. */
export function consentRemedy(
  feature: Feature,
  scopes: string[],
  registration?: AppRegistration,
): { hint: string; consent: Consent } {
  const hint = registration
    ? `Forward the text below, or consent yourself, if you may, with ${ourCommand(`login --for ${feature}`)}.`
    : `The scopes of az are fixed. Get an app registration with the text below, then run ${ourCommand('login --client-id <id> --tenant-id <id>')}.`;
  return { hint, consent: { features: [feature], scopes, registration } };
}

/** The text to forward. It stays one line, so that it can be copied whole. */
export function consentRequest({ features: wanted, scopes: lacking, registration }: Consent): string {
  // A new registration takes az's place for everything, so in a project it must serve the channel too.
  const features = [...new Set<Feature>(registration || !findProject() ? wanted : ['channel', ...wanted])];
  const purpose = features.map((feature) => FEATURES[feature].purpose).join('; and to ');
  const scopes = [...new Set(registration ? lacking : scopesFor(features))].join(', ');
  const request = registration
    ? `For the app registration ${registration.clientId} in tenant ${registration.tenantId}, please add`
    : 'Please register a single-tenant app in Microsoft Entra (a public client with the desktop redirect URI ' +
      'http://localhost and no secret), send me its client id and tenant id, and add';
  return (
    `I run Teams Presence, which connects a coding agent on my machine to Teams. It needs to ${purpose}. ` +
    `${request} these delegated Microsoft Graph permissions, with admin consent: ${scopes}. ` +
    'They reach only what the signed-in account can already reach in Teams.'
  );
}

/** One paragraph for all that the checks found lacking, so that the administrator is asked once. Empty if nothing is. */
export function forAdministrator(findings: { consent?: Consent }[]): string {
  const all = findings.flatMap(({ consent }) => consent ?? []);
  if (!all[0]) return '';
  const features = all.flatMap((one) => one.features);
  const scopes = all.flatMap((one) => one.scopes);
  return `\nFor your administrator: ${consentRequest({ ...all[0], features, scopes })}\n`;
}
