@echo off
rem Reviews a draft with the gate of `teams-presence send`, whose options and exit codes it has.
rem With --send first, an approved draft is also sent.
where /q teams-presence || goto missing
rem Without `call`, control passes to the command for good, and the arguments are not expanded a second time.
if "%~1"=="--send" goto send
teams-presence send --dry-run %*
exit /b

:send
teams-presence send %*
exit /b

:missing
echo teams-presence is not installed, so nothing was reviewed or sent. 1>&2
echo In a checkout of Teams Presence, run in PowerShell: npm ci, then npm install --global "./$(npm pack --silent)" 1>&2
exit /b 1
