# GitHub has these; actionlint 1.7.12 doesn't know them yet.
paths:
  "**/benchmark.yml":
    ignore:
      - unexpected key "queue" for "concurrency" section
      - property "workflow_(repository|sha)" is not defined
  "**/regression.yml":
    ignore:
      - reusable workflow call "\$/.github/workflows/benchmark.yml"
