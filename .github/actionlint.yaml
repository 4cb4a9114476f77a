# actionlint 1.7.12 does not know these two properties of `job`.
paths:
  .github/workflows/iris-ingestion-worker.yml:
    ignore:
      - property "workflow_(repository|sha)" is not defined
