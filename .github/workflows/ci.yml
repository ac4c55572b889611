name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        node: [20, 24]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade tests build the released commit.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - name: Install the sandbox
        if: runner.os == 'Linux'
        # Ubuntu keeps bubblewrap from the user namespaces that it needs.
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap ripgrep slirp4netns iptables tmux
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: npm ci --ignore-scripts
      - run: npm run lint
        if: runner.os == 'Linux'
      - run: npm test
        if: runner.os == 'Linux'
      # Much of the suite relies on POSIX signals, shell scripts or /proc. These parts do not.
      - run: npx vitest run test/text test/setup/config.test.ts test/setup/login.test.ts test/setup/setup.test.ts
        if: runner.os != 'Linux'
      - name: Install the tarball, then run the demo, setup and a mention
        run: npx vitest run --config test/package/vitest.config.ts -t tarball
