# Two commits of the runtime or of the models, interleaved on each device. Copy this into their
# repository and point `uses` at benchtasks. See docs/github-actions.md.
name: Regression

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:
    inputs:
      baseline:
        description: The ref to compare with
        default: last-green

permissions: {}

jobs:
  compare:
    name: Compare
    if: vars.BENCHTASKS_REGRESSION_CONFIG
    permissions:
      contents: read
      actions: read # to find the last green run
    uses: $/.github/workflows/benchmark.yml
    with:
      config: ${{ vars.BENCHTASKS_REGRESSION_CONFIG }}
      baseline: ${{ inputs.baseline || github.event.before || 'last-green' }}
