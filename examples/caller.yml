# The simple caller: one job of yours handles all changes, and they are listed again until it
# succeeds. To keep track of each repository by itself, start from analysis.yml instead.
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

# Two runs at once would double the reads in flight, and would both handle the same changes.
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

  # This job runs even with nothing to clone. There may be removals or renames, and the baseline
  # records when each repository was last up to date.
  work:
    needs: snapshot
    runs-on: ubuntu-latest
    timeout-minutes: 60 # A job that hangs keeps the next run waiting.
    steps:
      # If you need actions/checkout, put it before this step, since it empties the folder.
      - name: Download the changes
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.snapshot.outputs.artifact }}

      - name: Find the newest baseline
        id: newest
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: baseline.jsonl
          key: ${{ needs.snapshot.outputs.baseline-key }}${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ needs.snapshot.outputs.baseline-key }}

      # A restore that fails only warns, and "Re-run failed jobs" reuses an old list of changes.
      # In both cases, going on could replace a baseline whose changes were never listed.
      - name: Require that the changes start from that baseline
        env:
          NEWEST: ${{ steps.newest.outputs.cache-matched-key }}
        run: |
          shopt -s nocasematch # The cache ignores the letter case of a key.
          if [[ $NEWEST != "$(cat restored-key.txt)" ]]; then
            echo "::error title=iris-batch::A baseline was saved after these changes were listed, or a restore failed. Start a new run: no change is lost."
            exit 1
          fi

      # changes.jsonl has one record for each change. Fail unless you have handled them all. Those
      # that are `unknown` need no work, and stay pending.
      - name: Put your work here
        env:
          TO_CLONE: ${{ needs.snapshot.outputs.to-clone }}
          CLONE_KB: ${{ needs.snapshot.outputs.clone-kb }}
          UNKNOWN: ${{ needs.snapshot.outputs.unknown }}
          SINCE: ${{ needs.snapshot.outputs.since }}
        run: echo "$TO_CLONE to clone, $CLONE_KB KiB, $UNKNOWN unknown, since ${SINCE:-the beginning}"

      # The cache finds an entry only under the path with which it was saved.
      - name: Record the changes as done
        run: mv next-baseline.jsonl baseline.jsonl

      - name: Save the baseline
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: baseline.jsonl
          key: ${{ needs.snapshot.outputs.baseline-key }}${{ github.run_id }}-${{ github.run_attempt }}
