# An experiment on self-hosted device runners. See docs/github-actions.md.
name: Benchmark

# Never pull_request: it would run a fork's code on the runners.
on:
  push:
    branches: [main]
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      config:
        description: The experiment file
        default: examples/experiment.yaml
      labels:
        description: Runner labels, such as pixel-8:2,rpi5 (default is the file's)
      baseline:
        description: A ref or last-green, to check for a regression instead
      budgets:
        description: Limits beside the file's, such as p99=33ms,memory=150MB
  workflow_call:
    inputs:
      config:
        description: The experiment file, in the calling repository
        type: string
        required: true
      labels:
        description: Runner labels, such as pixel-8:2,rpi5 (default is the file's)
        type: string
      baseline:
        description: A ref or last-green, to check for a regression instead
        type: string
      budgets:
        description: Limits beside the file's, such as p99=33ms,memory=150MB
        type: string
      name:
        description: Names the artifacts; each call within one run needs its own
        type: string
        default: benchmark
    secrets:
      token:
        description: Reads benchtasks' own repository, if that is private
    outputs:
      status:
        description: ok or failed
        value: ${{ jobs.merge.outputs.status }}
      verdict:
        description: The most urgent verdict of a regression check
        value: ${{ jobs.merge.outputs.verdict }}

permissions: {}

defaults:
  run:
    shell: bash

env:
  NAME: ${{ inputs.name || 'benchmark' }}

jobs:
  plan:
    name: Plan
    # A repository without runners names no experiment. A caller's other events stop here.
    if: >-
      (inputs.config || vars.BENCHTASKS_CONFIG)
      && contains(fromJSON('["push", "schedule", "workflow_dispatch"]'), github.event_name)
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      actions: read # to find the last green run
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      labels: ${{ steps.plan.outputs.labels }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: ${{ inputs.baseline && '0' || '1' }} # to see that the baseline exists
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          token: ${{ secrets.token || github.token }}
          path: .benchtasks
          persist-credentials: false
      - name: Install benchtasks
        run: |
          python3 -m venv "$RUNNER_TEMP/benchtasks"
          exec "$RUNNER_TEMP/benchtasks/bin/pip" install --quiet --no-compile ./.benchtasks
      - name: Plan the jobs
        id: plan
        env:
          CONFIG: ${{ inputs.config || vars.BENCHTASKS_CONFIG }}
          LABELS: ${{ inputs.labels || vars.BENCHTASKS_LABELS }}
          BASELINE: ${{ inputs.baseline }}
          BUDGETS: ${{ inputs.budgets || vars.BENCHTASKS_BUDGETS }}
          GITHUB_TOKEN: ${{ github.token }}
        run: >-
          exec "$RUNNER_TEMP/benchtasks/bin/nox" -f .benchtasks/noxfile.py -s plan --
          --job-matrix --config="$CONFIG" --labels="$LABELS" --baseline="$BASELINE"
          --budget="$BUDGETS"

  measure:
    name: Measure ${{ matrix.label }} ${{ matrix.shard }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: [self-hosted, "${{ matrix.label }}"]
    timeout-minutes: 360
    concurrency: # as many groups as devices
      group: benchtasks-${{ matrix.name }}
      queue: max
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: ${{ matrix.session == 'compare' && '0' || '1' }}
          persist-credentials: false
      - name: Fetch both commits' Git LFS files
        if: matrix.lfs
        env:
          COMMITS: ${{ matrix.lfs }}
          GITHUB_TOKEN: ${{ github.token }}
        # The token goes to the repository's own server alone, and isn't stored.
        run: |
          read -ra commits <<<"$COMMITS"
          login="!printf 'username=x-access-token\npassword='; printenv GITHUB_TOKEN; :"
          git -c "credential.$GITHUB_SERVER_URL.helper=" -c "credential.$GITHUB_SERVER_URL.helper=$login" \
            lfs fetch origin "${commits[@]}"
          git lfs install --local --skip-repo
          exec git lfs checkout
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          token: ${{ secrets.token || github.token }}
          path: .benchtasks
          persist-credentials: false
      - name: Install benchtasks
        run: |
          python3 -m venv "$RUNNER_TEMP/benchtasks"
          exec "$RUNNER_TEMP/benchtasks/bin/pip" install --quiet --no-compile ./.benchtasks
      - name: Measure
        env:
          SESSION: ${{ matrix.session }}
          ARGS: ${{ matrix.args }}
        # Cancelling signals only the step's own process, hence exec.
        run: >-
          exec "$RUNNER_TEMP/benchtasks/bin/nox" -f .benchtasks/noxfile.py -s "$SESSION" --
          --args="$ARGS" --device="${BENCHTASKS_DEVICE:?set it in the .env file of this runner}"
          --cleanup --output="$RUNNER_TEMP/run"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always()
        with:
          name: ${{ env.NAME }}--${{ matrix.name }}
          # Not cases/, which holds output tensors.
          path: |
            ${{ runner.temp }}/run/result.json
            ${{ runner.temp }}/run/journal.jsonl
            ${{ runner.temp }}/run/events.jsonl
          overwrite: true
          retention-days: 7

  merge:
    name: Merge
    needs: [plan, measure]
    if: always() && needs.plan.result == 'success'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      status: ${{ steps.merge.outputs.status }}
      verdict: ${{ steps.merge.outputs.verdict }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          token: ${{ secrets.token || github.token }}
          path: .benchtasks
          persist-credentials: false
      - name: Install benchtasks
        run: |
          python3 -m venv "$RUNNER_TEMP/benchtasks"
          exec "$RUNNER_TEMP/benchtasks/bin/pip" install --quiet --no-compile ./.benchtasks
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ env.NAME }}--*
          path: ${{ runner.temp }}/jobs
      - name: Merge the results
        id: merge
        env:
          LABELS: ${{ needs.plan.outputs.labels }}
        run: >-
          exec "$RUNNER_TEMP/benchtasks/bin/nox" -f .benchtasks/noxfile.py -s report --
          "$RUNNER_TEMP/jobs" --labels="$LABELS" --fail-on=missing-shard
          --output="$RUNNER_TEMP/merged"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: always()
        with:
          name: ${{ env.NAME }}
          path: |
            ${{ runner.temp }}/merged/result.json
            ${{ runner.temp }}/merged/report.html
          overwrite: true
