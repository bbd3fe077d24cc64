# yaml-language-server: $schema=../docs/experiment.schema.json
#
#   nox -s plan  -- --config examples/experiment.yaml
#   nox -s bench -- --config examples/experiment.yaml --device all

project:
  name: conv-variants
  description: One network on XNNPACK, quantised, and on the portable kernels

models:
  - conv.pte
  - path: conv_int8.pte
    tags:
      precision: int8
  - conv_portable.pte

devices:
  - local

run:
  warmup: 3
  iterations: 20
  repeats: 3
  timeout: 120
  matrix:
    threads: [1, 2]

report:
  tags:
    study: example
