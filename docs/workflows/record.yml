# Records afresh each week, and proposes the new fixtures and baseline as a pull request.
name: callcost record

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: callcost-record

jobs:
  record:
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
      - name: Record
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # Exit code 1 is a regression, which the pull request is there to show.
        run: |
          callcost run scenarios --live --fresh --budget 10 --no-transcripts --baseline baseline.json || [ $? -eq 1 ]
      - name: Propose
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cp reports/latest/results.json baseline.json
          git switch --create "callcost/$GITHUB_RUN_ID"
          git add baseline.json fixtures
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit --message "Record callcost fixtures afresh"
          git push --set-upstream origin HEAD
          gh pr create --title "New callcost baseline" --body-file reports/latest/summary.md
