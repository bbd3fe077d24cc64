# A nightly benchmark whose history is handed from each run to the next, as an artifact. Copy this to
# .github/workflows/, and put your own OWNER/benchtasks and its COMMIT in. See docs/regressions.md.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency: history # two runs at once would each add to their own copy

jobs:
  bench:
    permissions: {contents: read, actions: read}
    uses: OWNER/benchtasks/.github/workflows/benchmark.yml@COMMIT
    with: {config: bench.yaml}

  history:
    needs: bench
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions: {contents: read, actions: read}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: OWNER/benchtasks
          ref: COMMIT
          path: .benchtasks
          persist-credentials: false
      - name: Install benchtasks
        run: |
          python3 -m venv "$RUNNER_TEMP/benchtasks"
          exec "$RUNNER_TEMP/benchtasks/bin/pip" install --quiet --no-compile ./.benchtasks
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: benchmark
          path: ${{ runner.temp }}/tonight
      - name: Fetch this branch's history
        env:
          GH_TOKEN: ${{ github.token }}
          NEWEST: >-
            [.artifacts[] | select(.expired | not) | select(.workflow_run
            | .head_branch == env.GITHUB_REF_NAME and .head_repository_id == .repository_id)]
            | max_by(.created_at) | .workflow_run.id // empty
        # If GitHub can't be asked, the job fails here, and no shorter history takes the old one's place.
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=history&per_page=100" --jq "$NEWEST")
          [ -z "$run" ] || gh run download "$run" --repo "$GITHUB_REPOSITORY" --name history --dir "$RUNNER_TEMP"
      - name: Add tonight's run
        run: |
          cd "$RUNNER_TEMP"
          unset GITHUB_ACTIONS # the Merge job has shown this run's summary
          exec benchtasks/bin/benchtasks report tonight --sink sqlite=history.db
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: history
          path: ${{ runner.temp }}/history.db
          overwrite: true
      - name: Look for steps
        run: |
          cd "$RUNNER_TEMP"
          exec benchtasks/bin/benchtasks history history.db --fail-on-regression
