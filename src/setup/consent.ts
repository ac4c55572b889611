import { findProject } from '../config/project.ts';
import { ourCommand } from '../runtime/invocation.ts';
import type { Registration } from '../teams/auth/logins.ts';
import { FEATURES, type Feature } from '../teams/auth/scopes.ts';

export interface Remedy {
  hint: string;
  /** Text for an administrator. */
  forward: string;
}

/** How to get scopes that the token lacks. Without a registration the token is az's, whose scopes are fixed. */
export function consentRemedy(wanted: Feature[], lacking: string[], registration?: Registration): Remedy {
  // A new registration takes az's place for everything, so in a project it must serve the channel too.
  const features = registration || !findProject() ? wanted : [...new Set<Feature>(['channel', ...wanted])];
  const purpose = features.map((feature) => FEATURES[feature].purpose).join('; and to ');
  const least = features.flatMap((feature) => Object.keys(FEATURES[feature].scopes));
  const scopes = [...new Set(registration ? lacking : ['User.Read', ...least])].join(', ');
  const request = registration
    ? `For the app registration ${registration.clientId} in tenant ${registration.tenantId}, please add`
    : 'Please register a single-tenant app in Microsoft Entra (a public client with the desktop redirect URI ' +
      'http://localhost and no secret), send me its client id and tenant id, and add';
  return {
    hint: registration
      ? `Forward the text below, or consent yourself, if you may, with ${ourCommand(`login --for ${features.join(' ')}`)}.`
      : `The scopes of az are fixed. Get an app registration with the text below, then run ${ourCommand('login --client-id <id> --tenant-id <id>')}.`,
    forward:
      `I run Teams Presence, which connects a coding agent on my machine to Teams. It needs to ${purpose}. ` +
      `${request} these delegated Microsoft Graph permissions, with admin consent: ${scopes}. ` +
      'They reach only what the signed-in account can already reach in Teams.',
  };
}
