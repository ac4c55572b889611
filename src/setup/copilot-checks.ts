import type { Check } from './findings.ts';

/** What differs between Copilot in the owner's terminal and in the channel. */
export const copilotChecks: Check[] = [];
