# Builds and tries the release files on each platform, for a tag or by hand. It publishes nothing.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup default 1.95.0
      - run: scripts/release.sh
      - name: Train the demo with the wheel
        run: |
          pip install dist/*.whl
          capsprout train demo --out "$RUNNER_TEMP/run"
          capsprout caption "$RUNNER_TEMP/run" --features "$RUNNER_TEMP/run/demo/features" --format csv
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/
