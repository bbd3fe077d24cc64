name: benchtasks
description: Benchmark ML models on a phone or a board, with a job summary and annotations.

inputs:
  device:
    description: An adb serial, ssh://user@host:port, sdb://serial or local.
    required: true
  args:
    description: Models and options. Quotes group words; nothing is expanded.
    required: true
  session:
    description: bench, compare, tune or etdump-inspect.
    default: bench
  budgets:
    description: Limits that fail the step, such as p99=33ms,memory=150MB.

outputs:
  status:
    description: ok or failed.
    value: ${{ steps.measure.outputs.status }}
  folder:
    description: The run's folder. Its cases/ holds output tensors.
    value: ${{ steps.measure.outputs.folder }}
  result:
    description: The path of result.json.
    value: ${{ steps.measure.outputs.result }}
  cases:
    description: The number of cases.
    value: ${{ steps.measure.outputs.cases }}
  failed:
    description: The number of cases that failed or weren't finished.
    value: ${{ steps.measure.outputs.failed }}
  verdict:
    description: The first of slower, inconclusive, faster and equivalent that a comparison gave.
    value: ${{ steps.measure.outputs.verdict }}
  command:
    description: The command that repeats the run.
    value: ${{ steps.measure.outputs.command }}

runs:
  using: composite
  steps:
    - name: Install benchtasks
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/benchtasks"
        exec "$RUNNER_TEMP/benchtasks/bin/pip" install --quiet --no-compile "$GITHUB_ACTION_PATH"

    - name: Measure
      id: measure
      shell: bash
      env:
        SESSION: ${{ inputs.session }}
        DEVICE: ${{ inputs.device }}
        ARGS: ${{ inputs.args }}
        BUDGETS: ${{ inputs.budgets }}
      # Cancelling signals only the step's own process, hence exec.
      run: >-
        exec "$RUNNER_TEMP/benchtasks/bin/nox" -f "$GITHUB_ACTION_PATH/noxfile.py"
        --session="$SESSION" --
        --device="${DEVICE:?name the device}" --cleanup --budget="$BUDGETS" --args="$ARGS"
