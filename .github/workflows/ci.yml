name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      image: debian:12
      # The tests trace processes and make namespaces, and their orphans need reaping.
      options: --privileged --init
    steps:
      - name: Install what the other steps need
        run: |
          apt-get -qq update
          apt-get -qq install -y --no-install-recommends bzip2 ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          generate-run-shell: false
      - name: Have the runner write core files where the tests look for them
        run: echo core > /proc/sys/kernel/core_pattern
      - run: .ci/run
      - run: scripts/package
      - run: scripts/package --arch arm64
      - uses: actions/upload-artifact@v6
        with:
          name: packages
          path: dist/
