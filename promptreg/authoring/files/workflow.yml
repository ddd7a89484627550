name: promptreg<<suffix>>

on:
  pull_request:
  merge_group:
  push:
    branches: <<branches>>

permissions: {}

# A newer push replaces a pull request's run. Each push to the default branch is checked in full.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  check:
    name: <<check_job>>
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # for the comment
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses]
        with:<<history>>
          persist-credentials: false<<submodules>><<install>>
      - uses: <<action>>
        with:
          working-directory: <<folder>>
          extras: <<extras>><<env>>
