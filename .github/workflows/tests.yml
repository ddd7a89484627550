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
