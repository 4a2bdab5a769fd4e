# Replays the committed fixtures on every pull request. It needs no key.
name: callcost gate

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/callcost
          key: callcost-${{ runner.os }}-${{ vars.CALLCOST_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        env:
          GIT: ${{ vars.CALLCOST_GIT }}
          REV: ${{ vars.CALLCOST_REV }}
        run: cargo install --locked --git "$GIT" --rev "$REV" callcost
      - run: callcost run scenarios --baseline baseline.json --stale estimate
      - if: ${{ !cancelled() }}
        run: cat reports/latest/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: callcost-report
          path: reports/latest
