# Copy this to .github/workflows/, and Duet's cli/duetmachines.py to ci/. Duet's docs/checks.md explains it.
name: Duet

on:
  pull_request:
    paths: [agent.yaml]

permissions:
  contents: read

# Cancelling a job also cancels its run, so an outdated commit stops using the allowance.
concurrency:
  group: duet-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
    env:
      DUET_URL: ${{ vars.DUET_URL }}
      DUET_API_KEY: ${{ secrets.DUET_API_KEY }}
    steps:
      - uses: actions/checkout@v4

      - name: Add the agent file as a variant
        run: |
          query='mutation($text: String!) {
            applyAgentFile(text: $text, asVariant: true) {
              ... on AppliedFile { agent { uid } configuration { uid } }
              ... on Refusal { message remedy problems { line field message } }
            }
          }'
          jq -n --arg query "$query" --rawfile text agent.yaml '{$query, variables: {$text}}' |
            curl -sS --fail-with-body "$DUET_URL/graphql" -H "Authorization: Bearer $DUET_API_KEY" \
              -H "Content-Type: application/json" -d @- |
            tee applied.json
          # A refusal comes with HTTP 200, and has no configuration.
          jq -er '.data.applyAgentFile | select(.configuration) | "AGENT=\(.agent.uid)\nVARIANT=\(.configuration.uid)"' \
            applied.json >> "$GITHUB_ENV"

      - name: Replay the tests on it
        # With exec, the signal that cancels the job reaches the gate.
        run: exec python3 ci/duetmachines.py run --agent "$AGENT" --variant "$VARIANT" --timeout 600 --junit reports/duet.xml

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: duet-report
          path: reports/duet.xml
