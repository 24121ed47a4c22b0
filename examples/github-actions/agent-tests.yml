# Fails a pull request that makes the agent worse. Copy it to .github/workflows/.
# It uses the files that spanjudge's tutorial makes: regressions.yaml, its cases, and baseline.jsonl.
name: Agent tests

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip

      - name: Install the agent's packages and spanjudge
        run: pip install --requirement requirements.txt

      - name: Run the suite against its baseline
        # For an agent or a judge that calls a model, give its key, and add `--trials 4` below:
        # env:
        #   OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >-
          spanjudge run regressions.yaml --baseline baseline.jsonl --fail-on-regression
          --junit junit.xml --markdown "$GITHUB_STEP_SUMMARY"

      # To read these runs at your desk, unpack the archive and run `spanjudge serve` in its folder.
      - name: Keep the runs of a failed gate
        if: failure()
        uses: actions/upload-artifact@v5
        with:
          name: agent-runs
          path: |
            junit.xml
            .spanjudge/
          include-hidden-files: true
          retention-days: 7
