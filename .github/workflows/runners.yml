# Builds the common Android runners and publishes them as the assets of the release `runners`:
#   --runner-cache https://github.com/OWNER/REPOSITORY/releases/download/runners
# See docs/runner-cache.md.
name: Runners

on:
  push:
    branches: [main]
    paths: [cmake/**, benchtasks/build/**, benchtasks/runtimes/executorch/**]
  workflow_dispatch:

permissions: {}

concurrency: # each run adds to the index of the last
  group: runners

defaults:
  run:
    shell: bash

env:
  GH_REPO: ${{ github.repository }}

jobs:
  build:
    name: Build
    runs-on: ubuntu-24.04 # it has an NDK, in ANDROID_NDK
    timeout-minutes: 360
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install benchtasks
        run: |
          python3 -m venv "$RUNNER_TEMP/benchtasks"
          exec "$RUNNER_TEMP/benchtasks/bin/pip" install --quiet --no-compile .
      - name: Fetch what is already published
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir "$RUNNER_TEMP/runners"
          assets=$(gh api --paginate "repos/$GH_REPO/releases" \
            --jq '.[] | select(.tag_name == "runners") | .assets[].name')
          [ -z "$assets" ] || gh release download runners --dir "$RUNNER_TEMP/runners"
      - name: Build what it lacks
        env:
          CMAKE_BUILD_PARALLEL_LEVEL: "4"
        run: |
          publish() {
            "$RUNNER_TEMP/benchtasks/bin/nox" -s build-runner -- --etdump \
              --runner-cache="$RUNNER_TEMP/runners" --publish="$RUNNER_TEMP/runners" "$@"
          }
          publish --target=android-arm64-v8a --backends=xnnpack --backends=portable
          publish --target=android-arm64-v8a --backends=xnnpack -D EXECUTORCH_BUILD_KERNELS_LLM=ON
          publish --target=android-x86_64 --backends=xnnpack
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: runners
          path: ${{ runner.temp }}/runners
          overwrite: true
          retention-days: 7

  publish:
    name: Publish
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write # to upload the release's assets
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: runners
          path: runners
      - name: Upload the new files, and then the index
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release view runners >/dev/null ||
            gh release create runners --prerelease --notes "For benchtasks' --runner-cache."
          assets=$(gh release view runners --json assets --jq '.assets[].name')
          for file in runners/*; do
            name=${file##*/}
            [ "$name" = index.json ] || grep -qxF "$name" <<<"$assets" ||
              gh release upload runners "$file"
          done
          gh release upload runners runners/index.json --clobber
