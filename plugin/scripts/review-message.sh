#!/bin/sh
# Reviews a draft with the gate of `teams-presence send`, whose options and exit codes it has.
# With --send first, an approved draft is also sent.
if ! command -v teams-presence >/dev/null 2>&1; then
  echo 'teams-presence is not installed, so nothing was reviewed or sent.' >&2
  echo 'In a checkout of Teams Presence, run: npm ci && npm install --global "./$(npm pack --silent)"' >&2
  exit 1
fi
[ "$1" = --send ] && exec teams-presence send "$@"
exec teams-presence send --dry-run "$@"
