import { loopbackOverride } from '../graph/origin.ts';

/** A bot as Microsoft knows it. */
export interface Registration {
  appId: string;
  tenantId: string;
}

export interface Endpoints {
  keys: string;
  token: string;
  /** The connector, until an activity names the tenant's own. */
  service: string;
  /** All three are on this machine, as under test. */
  local: boolean;
}

export const botIdOf = ({ appId }: Registration): string => `28:${appId}`;

/** The override moves the keys too, so with it left on by accident nothing from Teams is accepted. */
export function endpointsOf({ tenantId }: Registration): Endpoints {
  const origin = loopbackOverride('TEAMS_PRESENCE_BOT_URL');
  return {
    keys: `${origin ?? 'https://login.botframework.com'}/v1/.well-known/keys`,
    token: `${origin ?? 'https://login.microsoftonline.com'}/${tenantId}/oauth2/v2.0/token`,
    service: `${origin ?? 'https://smba.trafficmanager.net'}/teams`,
    local: origin !== undefined,
  };
}
