import type { Command } from 'commander';

export function addSendCommand(_main: Command): void {}
