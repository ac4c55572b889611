const DENIED = ['.squad/presence/**', '.env*', '*.env', 'id_rsa', 'id_dsa', 'id_ecdsa', 'id_ed25519', '*.pfx', '*.p12'];

/** What is appended to the user's `copilot` command. */
export function copilotFlags(secretFiles: string[]): string[] {
  const flags = ['--acp', ...DENIED.map((pattern) => `--deny-tool=read(${pattern})`)];
  // Copilot's search tools ignore deny rules. Without them it searches through the shell, which asks.
  return secretFiles.length > 0 ? [...flags, '--excluded-tools=grep,rg'] : flags;
}

/** The environment without the variables that would switch off permission requests. */
export function copilotEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !/^COPILOT_ALLOW_/i.test(name)));
}
