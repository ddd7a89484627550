name: promptreg<<suffix>> nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  drift:
    name: <<nightly_job>>
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses]
        with:
          fetch-depth: 0 # so that a case can be tried on the version that last passed it
          persist-credentials: false<<submodules>><<install>>
      - uses: <<action>>
        id: promptreg
        with:
          working-directory: <<folder>>
          extras: <<extras>>
          all: true
          cache: false<<env>>
      # To adopt a drift, download this and run: promptreg bless --from run.json --accept "REASON"
      - uses: actions/upload-artifact@v6 # zizmor: ignore[unpinned-uses]
        if: ${{ !cancelled() && steps.promptreg.outputs.reports }}
        with:
          name: promptreg-run
          path: ${{ steps.promptreg.outputs.reports }}
