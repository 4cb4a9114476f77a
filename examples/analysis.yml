# The complete caller: each night it analyzes the repositories that changed since they were last
# analyzed. Running it by hand only shows what is pending, unless you tick a checkbox.
#
# 1. Copy this to .github/workflows/ in a PRIVATE repository. The log and the artifact name every
#    repository of the organization.
# 2. Set the variables and secrets that docs/workflow.md lists.
# 3. Fill in the two places below that say EDIT.
name: Iris analysis

on:
  workflow_dispatch:
    inputs:
      analyze:
        description: Analyze what is pending
        type: boolean
        default: false
      redo:
        description: Analyze every repository again
        type: boolean
        default: false
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

# Two analyses at once would each save a baseline, and one would overwrite the other's progress.
# A run that only looks has a group of its own, so that it neither cancels nor waits for one.
# The group names this file, since all workflows of a repository share their groups.
concurrency:
  group: ${{ (github.event_name == 'schedule' || inputs.analyze || inputs.redo) && 'iris-analysis' || 'iris-look' }}-${{ github.workflow_ref }}

jobs:
  snapshot:
    # EDIT: put in the owner of your copy of iris-batch, and a commit of it.
    uses: OWNER/iris-batch/.github/workflows/iris-ingestion-worker.yml@0000000000000000000000000000000000000000
    with:
      app-id: ${{ vars.IRIS_WORKER_APP_ID }}
      iris-server-url: ${{ vars.IRIS_SERVER_URL }}
    secrets:
      IRIS_WORKER_APP_KEY: ${{ secrets.IRIS_WORKER_APP_KEY }}
      IRIS_INGEST_TOKEN: ${{ secrets.IRIS_INGEST_TOKEN }}

  analyze:
    needs: snapshot
    if: github.event_name == 'schedule' || inputs.analyze || inputs.redo
    runs-on: ubuntu-latest
    timeout-minutes: 60 # The token lasts no longer.
    steps:
      - name: Check out this repository, for your command
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Check out the commit of iris-batch that took the snapshot
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ needs.snapshot.outputs.worker-repository }}
          ref: ${{ needs.snapshot.outputs.worker-commit }}
          path: .iris-batch
          persist-credentials: false

      - name: Set up Python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"

      - name: Install iris-batch
        working-directory: .iris-batch
        run: |
          pip install --require-hashes --only-binary :all: -r requirements/worker.txt
          pip install . --no-deps --no-build-isolation --no-index

      - name: Download the snapshot
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.snapshot.outputs.artifact }}

      # Only this workflow's own entries say what was analyzed, so no other key belongs here.
      - name: Restore the baseline
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: baseline.jsonl
          key: ${{ needs.snapshot.outputs.baseline-key }}${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ needs.snapshot.outputs.baseline-key }}

      # A restore that fails only warns. Going on would save a baseline that has lost its removals.
      - name: Require the baseline that the first job found
        id: baseline
        env:
          FOUND: ${{ needs.snapshot.outputs.baseline-found }}
        run: |
          if [ "$FOUND" = true ] && [ ! -e baseline.jsonl ]; then
            echo "::error title=iris-batch::The baseline could not be restored, so nothing is analyzed or saved. Start a new run."
            exit 1
          fi

      - name: Mint a read-only token
        id: token
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ vars.IRIS_WORKER_APP_ID }}
          private-key: ${{ secrets.IRIS_WORKER_APP_KEY }}
          # The token is owner-wide on purpose: any repository may have changed.
          owner: ${{ github.repository_owner }} # zizmor: ignore[github-app]
          permission-contents: read

      - name: Find out what is pending
        env:
          REDO: ${{ inputs.redo }}
        run: |
          iris-batch recover --baseline baseline.jsonl
          if [ "$REDO" = true ]; then iris-batch redo --baseline baseline.jsonl --all; fi
          # This fails if the snapshot is older than the baseline, as it can be in "Re-run failed jobs".
          iris-batch diff --baseline baseline.jsonl snapshot.jsonl --format todo

      - name: Analyze each pending repository
        id: analyze
        timeout-minutes: 52 # This leaves time to upload the results and to save the baseline.
        env:
          # EDIT: put your command here. It runs in a new clone of each repository that was added,
          # changed or renamed, and a status of 0 marks that one as done. Name your own files as
          # "$GITHUB_WORKSPACE/FILE". Write the results into $RESULTS. One path there with a line
          # break or any of " : < > | * ? fails the whole upload, so name them by $REPOSITORY_ID.
          COMMAND: |
            commits=$(git rev-list --all --count)
            echo "$REPOSITORY has $commits commits" | tee "$RESULTS/$REPOSITORY_ID.txt"
          JOBS: 4 # How many repositories are analyzed at once.
          SECONDS_FOR_EACH: 600 # For the clone and the command together.
          SECONDS_TO_START_IN: 2400 # What has not started by then stays pending for the next run.
          # A token that loses access makes repositories look deleted, so foreach holds back a mass
          # removal. If they are really gone, put their number here for one run.
          MAX_REMOVALS: ""
          RESULTS: ${{ runner.temp }}/results
          TMPDIR: ${{ runner.temp }} # For the clones. The runner's /tmp may be in memory.
          GH_TOKEN: ${{ steps.token.outputs.token }} # Only git gets it, and your command does not.
        run: |
          # Until this step ends, nothing that a repository prints is taken for a workflow command.
          echo "::stop-commands::$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
          mkdir -p "$RESULTS"
          # To get removals too, add --all-changes. COMMAND then runs in an empty folder if CHANGE is
          # `removed` or `renamed`, or if the repository has no branch.
          # A cancel signals only the step's own process: so exec, and no pipe.
          exec iris-batch foreach --baseline baseline.jsonl snapshot.jsonl --clone --jobs "$JOBS" \
            --time-limit "$SECONDS_FOR_EACH" --budget "$SECONDS_TO_START_IN" \
            ${MAX_REMOVALS:+--max-removals "$MAX_REMOVALS"} -- bash -e -o pipefail -c "$COMMAND" 2>&1

      # To store the results elsewhere, replace this step, and keep its `id` and its `if`.
      - name: Upload the results
        id: upload
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: results-${{ github.run_id }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/results
          include-hidden-files: true
          if-no-files-found: ignore

      # The baseline says what is done. So it is saved only once the results are stored.
      - name: Save the baseline
        if: always() && steps.baseline.outcome == 'success' && steps.upload.outcome == 'success'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: baseline.jsonl
          key: ${{ needs.snapshot.outputs.baseline-key }}${{ github.run_id }}-${{ github.run_attempt }}

      - name: Say what is left
        if: always() && steps.analyze.outcome != 'skipped'
        env:
          UPLOAD: ${{ steps.upload.outcome }}
        run: |
          if [ "$UPLOAD" != success ]; then
            echo "::error title=iris-batch::The results could not be uploaded, so nothing counts as done. The next run repeats this one's work."
            exit 0
          fi
          iris-batch diff --baseline baseline.jsonl snapshot.jsonl --quiet > left.jsonl
          summary=$(iris-batch diff --baseline baseline.jsonl snapshot.jsonl --quiet --format summary)
          jq -rs --argjson summary "$summary" 'map(select(.change != "unknown"))
            | (.[] | select(.failures > 0)
              | "::error title=iris-batch::\(.repository | @uri) failed (\(.last_failure)), and stays pending. Failures in a row: \(.failures)."),
              (map(select(.failures == 0 and .change == "removed")) | length | select(. > 0)
              | "::warning title=iris-batch::Removals that stay pending: \(.). If the log says that they are held back, check what the App can see before you set MAX_REMOVALS."),
              (map(select(.failures == 0 and .change != "removed")) | length | select(. > 0)
              | "::warning title=iris-batch::This run did not get to \(.) more. What stays pending: \($summary.to_clone) to clone"
                + ($summary.estimated_seconds | if . then ", about \(. / 60 | ceil) min of work." else "." end))
            | gsub("%"; "%25")' left.jsonl
