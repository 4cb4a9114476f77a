# The worker lists the changes, your own steps handle them all, and the action records them as done.
# Copy this to .github/workflows/ in a private repository. docs/workflow.md has the set-up.
name: Changes

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      requests:
        description: "Commands for the next run, such as: redo api; snooze web --for 14d"
        type: string

concurrency:
  group: iris-batch-default

permissions:
  contents: read

jobs:
  snapshot:
    # EDIT, here and below: the owner of your copy of iris-batch, and a commit of it.
    uses: OWNER/iris-batch/.github/workflows/iris-ingestion-worker.yml@0000000000000000000000000000000000000000
    with:
      app-id: ${{ vars.IRIS_WORKER_APP_ID }}
      iris-server-url: ${{ vars.IRIS_SERVER_URL }}
    secrets:
      IRIS_WORKER_APP_KEY: ${{ secrets.IRIS_WORKER_APP_KEY }}
      IRIS_INGEST_TOKEN: ${{ secrets.IRIS_INGEST_TOKEN }}

  work:
    needs: snapshot
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # For the baseline, which is kept in a ref of this repository.
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.snapshot.outputs.artifact }}
      # EDIT: your steps. They must fail unless every change is handled, except the `unknown` ones.
      - run: jq -c '{change, repository}' changes.jsonl
      - uses: OWNER/iris-batch@0000000000000000000000000000000000000000
        with:
          acknowledge: snapshot.jsonl
          requests: ${{ inputs.requests }}
          config: ${{ vars.IRIS_WORKER_CONFIG }}
          name: ${{ vars.IRIS_WORKER_FOLDER }}
