# The complete caller: each night it analyzes the repositories that changed since they were last
# analyzed. Running it by hand only shows what is pending, unless you tick its checkbox.
#
# 1. Copy this to .github/workflows/ in a PRIVATE repository. The log and the artifact name every
#    repository of the organization.
# 2. Set the variables and secrets that docs/workflow.md lists, and IRIS_WORKER_SINCE to `analysis`.
# 3. Fill in the two places below that say EDIT.
name: Iris analysis

on:
  workflow_dispatch:
    inputs:
      analyze:
        description: Analyze what is pending
        type: boolean
        default: false
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

# Two runs at once would each save a baseline, and one would overwrite the other's progress.
concurrency:
  group: iris-analysis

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
    if: github.event_name == 'schedule' || inputs.analyze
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

      - name: Restore the baseline
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: baseline.jsonl
          key: ${{ needs.snapshot.outputs.baseline-key }}${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ needs.snapshot.outputs.baseline-key }}

      - name: Mint a read-only token
        id: token
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ vars.IRIS_WORKER_APP_ID }}
          private-key: ${{ secrets.IRIS_WORKER_APP_KEY }}
          # The token is owner-wide on purpose: any repository may have changed.
          owner: ${{ github.repository_owner }} # zizmor: ignore[github-app]
          permission-contents: read

      - name: List what is pending
        env:
          # A token that loses access makes repositories look deleted. If more than this many are
          # gone, they are held back with a warning, until you raise the number for one run.
          MAX_REMOVALS: 20
        run: |
          set -o pipefail
          if [ -e baseline.jsonl ] && ! iris-batch diff --baseline baseline.jsonl snapshot.jsonl --quiet > /dev/null; then
            iris-batch report snapshot.jsonl > /dev/null # Stops here if the snapshot is at fault.
            echo "::warning title=iris-batch::The stored baseline was refused, so every repository is analyzed again."
            rm baseline.jsonl
          fi
          iris-batch diff --baseline baseline.jsonl snapshot.jsonl --format todo --max-removals "$MAX_REMOVALS" 2>&1 > todo.tsv |
            sed -e 's/%/%25/g' -e 's/^iris-batch: warning: /::warning title=iris-batch::/'
          # Records that the other repositories are up to date, even if nothing is pending.
          iris-batch ack --baseline baseline.jsonl snapshot.jsonl - < /dev/null

      - name: Analyze each pending repository
        timeout-minutes: 52 # This leaves time to save the baseline.
        env:
          # EDIT: put your command here. It runs once for each change, and a status of 0 marks that
          # change as done. CHANGE is added, changed, renamed or removed. For the first two, the
          # current directory is a new clone. Your own files are in $GITHUB_WORKSPACE.
          COMMAND: |
            case $CHANGE in
              added | changed) echo "$REPOSITORY has $(git rev-list --all --count) commits" ;;
              *) echo "$REPOSITORY ($REPOSITORY_ID) was $CHANGE" ;;
            esac
          SECONDS_FOR_EACH: 600 # For the clone and the command together.
          SECONDS_TO_START_IN: 2400 # What has not started by then stays pending for the next run.
          CLONE_TOKEN: ${{ steps.token.outputs.token }}
        run: |
          cat > "$RUNNER_TEMP/handle.sh" << 'SCRIPT'
          cd "$1"
          if [ "$CHANGE" = added ] || [ "$CHANGE" = changed ]; then
            helper='!printf "username=x-access-token\npassword=%s\n" "$CLONE_TOKEN" #'
            server=$(cut -d/ -f1-3 <<< "$2")
            GIT_TERMINAL_PROMPT=0 git -c credential.helper= -c "credential.$server.helper=$helper" clone --quiet -- "$2" .
          fi
          unset CLONE_TOKEN
          bash -e -o pipefail -c "$COMMAND"
          SCRIPT

          failed=0
          while read -r CHANGE REPOSITORY_ID REPOSITORY url <&3; do
            if [ "$SECONDS" -ge "$SECONDS_TO_START_IN" ]; then
              echo "::notice title=iris-batch::The time is up. The rest stays pending for the next run."
              break
            fi
            export CHANGE REPOSITORY_ID REPOSITORY
            folder=$(mktemp -d)
            status=0
            # What a repository makes the command print must not be taken for a workflow command.
            resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
            echo "::stop-commands::$resume"
            timeout --kill-after=30 "$SECONDS_FOR_EACH" bash -e "$RUNNER_TEMP/handle.sh" "$folder" "$url" < /dev/null 3<&- 2>&1 || status=$?
            printf '\n::%s::\n' "$resume"
            rm -rf "$folder" || true
            if [ "$status" = 0 ]; then
              iris-batch ack --baseline baseline.jsonl snapshot.jsonl "$REPOSITORY_ID"
            else
              [ "$status" != 124 ] || status="124, at its time limit"
              echo "::error title=iris-batch::${REPOSITORY//%/%25} failed with status $status, and stays pending."
              failed=1
            fi
          done 3< todo.tsv
          exit "$failed"

      - name: Save the baseline
        if: always()
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: baseline.jsonl
          key: ${{ needs.snapshot.outputs.baseline-key }}${{ github.run_id }}-${{ github.run_attempt }}
