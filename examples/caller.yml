# The simple caller: it says what changed since its last green run. To analyze each change and
# keep track of what is done, start from analysis.yml instead.
#
# Copy this to .github/workflows/ in a PRIVATE repository: the log and the artifact name
# every repository of the organization. docs/workflow.md explains each value.
name: Iris

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

# Two runs at once would double the reads in flight.
concurrency:
  group: iris-cycle

jobs:
  snapshot:
    # Put in the owner of your copy of iris-batch, and a commit of it.
    uses: OWNER/iris-batch/.github/workflows/iris-ingestion-worker.yml@0000000000000000000000000000000000000000
    with:
      app-id: ${{ vars.IRIS_WORKER_APP_ID }}
      iris-server-url: ${{ vars.IRIS_SERVER_URL }}
    secrets:
      IRIS_WORKER_APP_KEY: ${{ secrets.IRIS_WORKER_APP_KEY }}
      IRIS_INGEST_TOKEN: ${{ secrets.IRIS_INGEST_TOKEN }}

  # Skipped when nothing changed. The artifact's changes.jsonl names the repositories.
  clone:
    needs: snapshot
    if: needs.snapshot.outputs.to-clone != '0'
    runs-on: ubuntu-latest
    steps:
      - name: Put your work here
        env:
          TO_CLONE: ${{ needs.snapshot.outputs.to-clone }}
          CLONE_KB: ${{ needs.snapshot.outputs.clone-kb }}
          UNKNOWN: ${{ needs.snapshot.outputs.unknown }}
          SINCE: ${{ needs.snapshot.outputs.since }}
        run: echo "$TO_CLONE to clone, $CLONE_KB KiB, $UNKNOWN unknown, since ${SINCE:-the beginning}"
