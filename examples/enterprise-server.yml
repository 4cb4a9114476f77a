# For Enterprise Server, where the reusable workflow cannot find its own commit. Copy this to
# .github/workflows/ in a PRIVATE repository. upload-artifact from v4 on does not run there, so the
# snapshot and the changes go to the log. docs/workflow.md explains each value.
#
# It lists what changed since its work last succeeded. Start the first run by hand, because a
# scheduled run fails without a baseline.
#
# The server bundles its own copies of actions/*, which may lack the commits that are pinned here.
# If so, pin each action to a commit of your server's copy. The pinned versions run on Node 24,
# which needs runner 2.327.1 or newer.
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
  cycle:
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
    env:
      # A second copy of this file in the same repository needs another word in place of iris-v1.
      BASELINE_KEY: iris-v1/${{ github.repository_owner }}/
    steps:
      - name: Check out the worker
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # Put in the owner of your copy of iris-batch, and a commit of it.
          repository: OWNER/iris-batch
          ref: "0000000000000000000000000000000000000000"
          persist-credentials: false

      - name: Install with the runner's own Python, 3.11 or newer
        run: |
          python3 -m venv .venv
          .venv/bin/pip install --require-hashes --only-binary :all: -r requirements/worker.txt
          .venv/bin/pip install . --no-deps --no-build-isolation --no-index

      - name: Mint a read-only token
        id: token
        env:
          NODE_USE_ENV_PROXY: "1" # Without it, the action fails when a proxy variable is set.
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ vars.IRIS_WORKER_APP_ID }}
          private-key: ${{ secrets.IRIS_WORKER_APP_KEY }}
          owner: ${{ github.repository_owner }} # zizmor: ignore[github-app]
          permission-contents: read

      # The server, its API and the organization come from the runner's own variables.
      - name: Run the cycle
        env:
          GH_TOKEN: ${{ steps.token.outputs.token }}
          IRIS_WORKER_CONFIG: ${{ vars.IRIS_WORKER_CONFIG }}
        run: |
          printf '%s\n' "$IRIS_WORKER_CONFIG" > IRIS_WORKER_CONFIG
          exec scripts/iris-cycle.sh --config IRIS_WORKER_CONFIG > snapshot.jsonl

      - name: Print the snapshot
        if: always()
        run: "[ ! -e snapshot.jsonl ] || cat snapshot.jsonl"

      # A restore that fails looks like a miss. Going on would save a baseline that has lost its removals.
      - name: Restore the baseline
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: baseline.jsonl
          key: ${{ env.BASELINE_KEY }}${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ env.BASELINE_KEY }}
          fail-on-cache-miss: ${{ github.event_name == 'schedule' }}

      - name: Say what changed
        run: |
          .venv/bin/iris-batch recover --baseline baseline.jsonl
          .venv/bin/iris-batch report snapshot.jsonl --baseline baseline.jsonl > "$GITHUB_STEP_SUMMARY"
          .venv/bin/iris-batch diff --baseline baseline.jsonl snapshot.jsonl > changes.jsonl
          cat changes.jsonl

      # changes.jsonl has one record for each change. Fail unless you have handled them all. Those
      # that are `unknown` need no work, and stay pending.
      - name: Put your work here
        run: wc -l changes.jsonl

      - name: Record the changes as done
        run: .venv/bin/iris-batch diff --baseline baseline.jsonl snapshot.jsonl --update --quiet > /dev/null

      - name: Save the baseline
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: baseline.jsonl
          key: ${{ env.BASELINE_KEY }}${{ github.run_id }}-${{ github.run_attempt }}
