# What .ci/run does, on a hosted runner.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    name: Lint, types and tests
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    # The tests' adb rig needs Debian 12, and user namespaces with a /proc of their own.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - name: Install what the tests need
        env:
          DEBIAN_FRONTEND: noninteractive
        run: >-
          apt-get update -qq && apt-get install -qq --no-install-recommends python3-venv
          ca-certificates ccache chromium g++ g++-aarch64-linux-gnu git git-lfs iproute2 make
          mesa-vulkan-drivers openssh-client openssh-server perl procps qemu-user time
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        id: tools
        with:
          environment-name: tools
          create-args: --override-channels --channel=conda-forge actionlint llama.cpp=9222
          init-shell: none
      - name: Install Nox
        run: python3 -m venv /opt/nox && /opt/nox/bin/pip install --quiet nox
      - name: Check
        env:
          TOOLS: ${{ steps.tools.outputs.environment-path }}
        run: PATH="$PATH:$TOOLS/bin" exec /opt/nox/bin/nox -s ci
