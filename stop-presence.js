import { fileURLToPath } from 'node:url';
import { register } from 'tsx/esm/api';

const entry = new URL('./scripts/teams-presence.ts', import.meta.url);
process.argv.splice(1, Infinity, fileURLToPath(entry), '--stop');
register();
await import(entry.href);
