# Takes a snapshot of one organization, and says what changed since the caller last saved a baseline.
# It clones and analyzes nothing. It saves no baseline, since only the caller knows what is done.
# docs/workflow.md has the set-up, and examples/ has two callers.
#
# It installs the commit that the caller pinned, so the workflow, the script and the package cannot
# differ. Both secrets are passed by name and never inherited, and there is no database credential.
name: Iris ingestion worker

on:
  workflow_call:
    inputs:
      app-id:
        description: The GitHub App's client ID or App ID.
        type: string
        required: true
      iris-server-url:
        description: The Iris platform. Reserved for the watermark and census steps.
        type: string
        required: true
      organization:
        description: The organization to read. If empty, the owner of the calling repository.
        type: string
        required: false
        default: ""
    secrets:
      IRIS_WORKER_APP_KEY:
        description: The GitHub App's private key.
        required: true
      IRIS_INGEST_TOKEN:
        description: The platform's token for this organization. No step gets it yet.
        required: true
    outputs:
      to-clone:
        description: How many repositories are changed or added.
        value: ${{ jobs.cycle.outputs.to-clone }}
      clone-kb:
        description: Their size in KiB, by GitHub's estimate.
        value: ${{ jobs.cycle.outputs.clone-kb }}
      unknown:
        description: How many repositories could not be compared.
        value: ${{ jobs.cycle.outputs.unknown }}
      since:
        description: When nothing was last left pending. Empty if that has never happened.
        value: ${{ jobs.cycle.outputs.since }}
      artifact:
        description: The name of the artifact that holds snapshot.jsonl, changes.jsonl and next-baseline.jsonl.
        value: ${{ jobs.cycle.outputs.artifact }}
      baseline-key:
        description: The prefix of the cache keys under which the calling workflow saves its baseline.
        value: ${{ jobs.cycle.outputs.baseline-key }}
      baseline-found:
        description: Whether an entry under baseline-key was restored. If true, the caller's own restore must not miss.
        value: ${{ jobs.cycle.outputs.baseline-found }}
      worker-repository:
        description: The repository of this workflow, so that a later job can install the same code.
        value: ${{ jobs.cycle.outputs.worker-repository }}
      worker-commit:
        description: The commit of this workflow.
        value: ${{ jobs.cycle.outputs.worker-commit }}

jobs:
  cycle:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      to-clone: ${{ steps.compare.outputs.to-clone }}
      clone-kb: ${{ steps.compare.outputs.clone-kb }}
      unknown: ${{ steps.compare.outputs.unknown }}
      since: ${{ steps.compare.outputs.since }}
      artifact: refs-snapshot-${{ inputs.organization || github.repository_owner }}
      baseline-key: ${{ steps.keys.outputs.prefix }}
      baseline-found: ${{ steps.compare.outputs.found || 'false' }}
      worker-repository: ${{ job.workflow_repository }}
      worker-commit: ${{ job.workflow_sha }}
    steps:
      # Given empty values, checkout would silently take the caller's repository.
      - name: Require the worker's own commit
        id: guard
        env:
          WORKER_REPOSITORY: ${{ job.workflow_repository }}
          WORKER_SHA: ${{ job.workflow_sha }}
        run: |
          if [ -z "$WORKER_REPOSITORY" ] || [ -z "$WORKER_SHA" ]; then
            echo "::error::job.workflow_repository or job.workflow_sha is empty, as on Enterprise Server, so the worker cannot check out its own commit. Start from examples/enterprise-server.yml instead."
            exit 1
          fi

      - name: Check out the worker
        id: checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          persist-credentials: false

      - name: Set up Python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"

      # These packages run beside the App key, so each is locked by hash, the build's included.
      # Dependabot and `make lock` keep the list current.
      - name: Install
        run: |
          pip install --require-hashes --only-binary :all: -r requirements/worker.txt
          pip install . --no-deps --no-build-isolation --no-index

      - name: Log the commit and the version
        run: |
          echo "commit $(git rev-parse HEAD)"
          iris-batch --version

      # After the install, so that no build script runs while a token exists.
      - name: Mint a read-only token
        id: token
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ inputs.app-id }}
          private-key: ${{ secrets.IRIS_WORKER_APP_KEY }}
          # The token is owner-wide on purpose: a cycle reads every repository.
          owner: ${{ inputs.organization || github.repository_owner }} # zizmor: ignore[github-app]
          permission-contents: read

      # Each calling workflow file has a baseline of its own. A change to these prefixes would lose
      # the baselines that callers have stored.
      - name: Name the baseline's cache keys
        id: keys
        env:
          ORGANIZATION: ${{ inputs.organization || github.repository_owner }}
        run: |
          # GITHUB_WORKFLOW_REF is the caller's OWNER/REPO/.github/workflows/FILE@REF.
          file=${GITHUB_WORKFLOW_REF#*/.github/workflows/}
          file=${file%%/*}
          caller=$(jq -rn --arg file "${file%@*}" '$file | @uri') # A key must not hold a comma.
          {
            echo "prefix=iris-v2/analysis/$ORGANIZATION/$caller/"
            # Earlier releases saved a baseline themselves: for each caller, and before that for all.
            echo "older-prefix=iris-v2/run/$ORGANIZATION/$caller/"
            echo "oldest-prefix=iris-v1/$ORGANIZATION/"
          } >> "$GITHUB_OUTPUT"

      # A cancel signals only the step's own process: so exec, and no pipe.
      - name: Run the cycle
        id: cycle
        env:
          GH_TOKEN: ${{ steps.token.outputs.token }}
          IRIS_ORGANIZATION: ${{ inputs.organization || github.repository_owner }}
          IRIS_WORKER_CONFIG: ${{ vars.IRIS_WORKER_CONFIG }}
        run: |
          printf '%s\n' "$IRIS_WORKER_CONFIG" > IRIS_WORKER_CONFIG
          exec scripts/iris-cycle.sh --config IRIS_WORKER_CONFIG --verdict verdict.txt --error-kind error-kind.txt > snapshot.jsonl

      - name: Print the snapshot
        id: snapshot
        if: always() && steps.cycle.outcome != 'skipped'
        run: |
          [ -s snapshot.jsonl ] || exit 0
          echo "exists=true" >> "$GITHUB_OUTPUT"
          cat snapshot.jsonl

      # From here on, no step can keep the snapshot from its artifact: each has a limit, and the
      # upload follows whatever happens.
      - name: Restore the baseline
        id: restore
        if: always() && steps.snapshot.outputs.exists == 'true'
        timeout-minutes: 1
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: baseline.jsonl
          key: ${{ steps.keys.outputs.prefix }}${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: |
            ${{ steps.keys.outputs.prefix }}
            ${{ steps.keys.outputs.older-prefix }}
            ${{ steps.keys.outputs.oldest-prefix }}

      - name: Compare
        id: compare
        if: always() && steps.snapshot.outputs.exists == 'true'
        timeout-minutes: 2
        env:
          PREFIX: ${{ steps.keys.outputs.prefix }}
          RESTORED: ${{ steps.restore.outputs.cache-matched-key }}
        run: |
          shopt -s nocasematch # The cache ignores letter case, so Acme's entry is restored for acme.
          if [[ $RESTORED == "$PREFIX"* ]]; then printf 'found=true\nkey=%s\n' "$RESTORED" >> "$GITHUB_OUTPUT"; fi
          iris-batch recover --baseline baseline.jsonl
          iris-batch diff --baseline baseline.jsonl snapshot.jsonl > changes.part
          mv changes.part changes.jsonl
          iris-batch diff --baseline baseline.jsonl snapshot.jsonl --format summary --quiet > summary.json 2> warnings.txt
          jq -r '"to-clone=\(.to_clone)", "clone-kb=\(.clone_kb)", "unknown=\(.unknown)", "since=\(.since // "")"' summary.json >> "$GITHUB_OUTPUT"
          # With --quiet, each line of stderr is a warning, such as the one about a mass removal.
          sed -e 's/%/%25/g' -e 's/^iris-batch: warning: /::warning title=iris-batch::/' warnings.txt

      # This is skipped once a step has failed, so that no caller can save the baseline of a bad run.
      # With restored-key.txt, a caller can check that the changes start from its newest baseline.
      - name: Prepare the next baseline
        timeout-minutes: 2
        env:
          KEY: ${{ steps.compare.outputs.key }}
        run: |
          [ ! -e baseline.jsonl ] || cp baseline.jsonl next-baseline.part
          iris-batch diff --baseline next-baseline.part snapshot.jsonl --update --quiet > /dev/null
          echo "$KEY" > restored-key.txt
          mv next-baseline.part next-baseline.jsonl

      - name: Upload the snapshot and the changes
        if: always() && steps.snapshot.outputs.exists == 'true'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: refs-snapshot-${{ inputs.organization || github.repository_owner }}
          path: |
            snapshot.jsonl
            changes.jsonl
            next-baseline.jsonl
            restored-key.txt
          if-no-files-found: error
          overwrite: true

      - name: Summarize
        if: always() && steps.snapshot.outputs.exists == 'true'
        env:
          COMPARED: ${{ steps.compare.outcome }}
          FOUND: ${{ steps.compare.outputs.found }}
          DOCS: ${{ github.server_url }}/${{ job.workflow_repository }}/blob/${{ job.workflow_sha }}/docs
        run: |
          how="[docs/workflow.md]($DOCS/workflow.md#save-the-baseline) says how to save one."
          if [ "$COMPARED" != success ]; then
            note="The comparison failed, so this summary cannot say what changed."
          elif [ -e baseline.jsonl.damaged ]; then
            note='The stored baseline is damaged and was refused, so this is a first run. The log of "Compare" says more.'
            echo "::warning title=iris-batch::$note"
          elif [ "$FOUND" = true ]; then
            note="This is what changed **since the caller last saved a baseline**."
          elif [ -e baseline.jsonl ]; then
            note="This is what changed **since an earlier release saved a baseline**. It is listed again until the caller saves its own. $how"
          else
            note="Everything is listed **because the caller has saved no baseline**, or none could be restored. $how"
          fi
          if [ "$COMPARED" = success ]; then set -- --baseline baseline.jsonl; fi
          iris-batch report snapshot.jsonl "$@" > report.md
          { head -n 1 report.md; printf '\n%s\n' "$note"; tail -n +2 report.md; } >> "$GITHUB_STEP_SUMMARY"
          jq -rR 'fromjson? | select(.type == "failures" and .failed > 0)
            | "::warning title=iris-batch::\(.failed) of the repositories could not be read. The job summary says why."' snapshot.jsonl

      - name: Say why the run is red
        if: failure() && steps.guard.outcome == 'success'
        env:
          CHECKOUT: ${{ steps.checkout.outcome }}
          MINT: ${{ steps.token.outcome }}
          CYCLE: ${{ steps.cycle.outcome }}
        run: |
          app="Check that the App is installed on the organization, with the permissions Contents: read and Metadata: read."
          if [ "$CHECKOUT" = failure ]; then
            text="The worker could not be checked out. Its repository must be public, or be the caller's own."
          elif [ "$MINT" = failure ]; then
            text="No token could be minted. $app Check app-id and IRIS_WORKER_APP_KEY too."
          elif [ "$CYCLE" = skipped ]; then
            text="The worker could not be installed. Read the log of the failed step, and run again."
          elif [ "$CYCLE" != failure ]; then
            text="The snapshot was taken, but a later step failed. Read its log, and run again: no change is lost."
          elif [ ! -s verdict.txt ]; then
            text="The cycle was killed. Check the runner's memory, or lower parallelism in the variable IRIS_WORKER_CONFIG."
          else
            text=$(cat verdict.txt) # One line, with no secret and no command in it.
            case $(cat error-kind.txt) in
              usage) remedy="Correct the caller's variable IRIS_WORKER_CONFIG." ;;
              access) remedy=$app ;;
              *) remedy="Run again, or set a flag's key in the caller's variable IRIS_WORKER_CONFIG." ;;
            esac
            text="${text%.}. $remedy"
          fi
          echo "::error title=iris-batch::${text//%/%25}"
