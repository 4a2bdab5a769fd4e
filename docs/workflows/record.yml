# Measures afresh each week, and pushes the new recording to the branch callcost/record for review.
name: callcost record

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write

concurrency: callcost-record

jobs:
  record:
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
      - if: steps.binary.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/.cargo/bin/callcost
          key: ${{ steps.binary.outputs.cache-primary-key }}
      # Install what your agent, MCP servers and commands need here.
      - name: Show that the branch can be pushed, and go on from a run that stopped short
        run: |
          git push --dry-run --force origin HEAD:refs/heads/callcost/record
          if git fetch origin callcost/record && git ls-tree -r --name-only FETCH_HEAD fixtures | grep /_next/ > /dev/null; then
            git ls-tree -r --name-only FETCH_HEAD fixtures | grep -E '/_(next|settings|results)/' |
              git restore --source FETCH_HEAD --pathspec-from-file=-
          fi
      - name: Record
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: callcost run scenarios --live --fresh --budget 10 --no-transcripts
      # Whatever the exit code, the trials that were paid for are kept.
      - name: Push the trials
        if: ${{ always() && hashFiles('fixtures/**') != '' }}
        run: |
          git add --all fixtures
          if git diff --cached --quiet; then exit 0; fi
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit --message "Record callcost fixtures afresh"
          git push --force origin HEAD:refs/heads/callcost/record
          cat reports/latest/summary.md >> "$GITHUB_STEP_SUMMARY" || true
          echo "[Open a pull request]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/compare/callcost/record?expand=1)" >> "$GITHUB_STEP_SUMMARY"
