# Checks every pull request against the committed recording. It needs no key.
name: callcost check

on:
  pull_request:
  # A cache made by a pull request serves only that pull request, so the default branch builds the one that all share.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: binary
        uses: actions/cache/restore@v5
        with:
          path: ~/.cargo/bin/callcost
          key: callcost-${{ runner.os }}-${{ vars.CALLCOST_REV }}
      - if: steps.binary.outputs.cache-hit != 'true'
        env:
          GIT: ${{ vars.CALLCOST_GIT }}
          REV: ${{ vars.CALLCOST_REV }}
        run: cargo install --locked --git "$GIT" --rev "$REV" callcost
      # Saved at once, because a job that fails later would save nothing.
      - if: steps.binary.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/.cargo/bin/callcost
          key: ${{ steps.binary.outputs.cache-primary-key }}
      # Install what your agent, MCP servers and commands need here.
      - run: callcost check
      - if: ${{ !cancelled() && hashFiles('reports/latest/summary.md') != '' }}
        run: cat reports/latest/summary.md >> "$GITHUB_STEP_SUMMARY"
