import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import defaults from '../../plugin/config/default_config.json' with { type: 'json' };
import { checked, parseJson, readText } from './text-file.ts';

const settingsShape = z.strictObject({
  tone: z.string().trim().min(1).max(500),
  codex_model: z
    .string()
    .regex(/^\w[\w.:/-]*$/, "must be a model's name")
    .nullable(),
  delivery: z.enum(['graph', 'mcp']),
  timeout_seconds: z.number().min(1).max(3600),
});

export type Settings = z.output<typeof settingsShape>;

export const sendFolder = (root: string): string => join(root, '.genflow', 'teams');

/** The plugin's defaults, then the user's file, the project's file and the command line. */
export async function loadSettings(
  root: string,
  given: { [Key in keyof Settings]?: unknown },
  signal: AbortSignal,
): Promise<Settings> {
  const settings = { ...defaults };
  for (const path of [homedir(), root].map((folder) => join(sendFolder(folder), 'config.json'))) {
    if (existsSync(path))
      Object.assign(settings, parseJson(await readText(path, signal), settingsShape.partial(), path));
  }
  const options = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  return checked({ ...settings, ...options }, settingsShape, 'An option');
}
