import type { Command } from 'commander';

export function addSetupCommands(_main: Command): void {}
