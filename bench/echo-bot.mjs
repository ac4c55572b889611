// The least that a bot on the Teams SDK can do. It has its credentials in CLIENT_ID, CLIENT_SECRET and TENANT_ID.
import { createRequire } from 'node:module';
import { App } from '@microsoft/teams.apps';

const simulator = process.env.TEAMS_PRESENCE_BOT_URL;
const { PUBLIC } = createRequire(import.meta.resolve('@microsoft/teams.apps'))('@microsoft/teams.api');

// MSAL takes no authority on loopback, so its calls are turned to the simulator here.
const realFetch = globalThis.fetch;
globalThis.fetch = async (url, init) => {
  const response = await realFetch(simulator + new URL(url).pathname, init);
  const body = await response.json();
  // The SDK decodes its token as a JWT, and the simulator's is opaque.
  return Response.json({ ...body, access_token: `e30.e30.${body.access_token}` }, response);
};

const app = new App({ cloud: { ...PUBLIC, openIdMetadataUrl: `${simulator}/v1/.well-known/openidconfiguration` } });

app.on('message', (turn) => turn.send({ type: 'message', text: `You said ${turn.activity.text}`, textFormat: 'xml' }));
await app.start({ host: '127.0.0.1', port: Number(process.env.SERVER_PORT) });
