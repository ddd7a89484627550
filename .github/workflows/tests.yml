name: tests

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

jobs:
  test:
    name: Lint and test
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses]
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2 # zizmor: ignore[unpinned-uses]
      - run: .ci/run

  lowest:
    name: Oldest dependencies
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses]
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6 # zizmor: ignore[unpinned-uses]
        with:
          python-version: "3.11"
      - run: make test-lowest
