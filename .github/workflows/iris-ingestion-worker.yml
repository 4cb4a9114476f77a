# Takes a snapshot of one organization, and says what is pending in the caller's saved folder.
# It clones, analyzes and saves nothing. docs/workflow.md has the set-up, and examples/caller.yml a caller.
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
        description: The name of the artifact that holds snapshot.jsonl and changes.jsonl.
        value: ${{ jobs.cycle.outputs.artifact }}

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
    steps:
      # Given empty values, checkout would silently take the caller's repository.
      - name: Require the worker's own commit
        id: guard
        env:
          WORKER_REPOSITORY: ${{ job.workflow_repository }}
          WORKER_SHA: ${{ job.workflow_sha }}
        run: |
          if [ -z "$WORKER_REPOSITORY" ] || [ -z "$WORKER_SHA" ]; then
            echo "::error::job.workflow_repository or job.workflow_sha is empty, as on Enterprise Server, so the worker cannot check out its own commit. Use the action instead, as examples/analysis.yml does."
            exit 1
          fi

      - name: Mint a read-only token
        id: token
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ inputs.app-id }}
          private-key: ${{ secrets.IRIS_WORKER_APP_KEY }}
          # The token is owner-wide on purpose: a cycle reads every repository.
          owner: ${{ inputs.organization || github.repository_owner }} # zizmor: ignore[github-app]
          permission-contents: read

      - name: Check out the worker
        id: checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        env:
          GIT_DEFAULT_HASH: sha1 # With the default of git 3.0, it could not fetch from GitHub.
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          # Only the App can read a private copy in another repository of the organization.
          token: ${{ startsWith(job.workflow_repository, format('{0}/', inputs.organization || github.repository_owner)) && job.workflow_repository != github.repository && steps.token.outputs.token || github.token }}
          persist-credentials: false

      - name: Set up Python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"

      # These packages run beside the token, so each is locked by hash, the build's included.
      # Dependabot and `make lock` keep the list current.
      - name: Install
        run: |
          pip install --require-hashes --only-binary :all: -r requirements/worker.txt
          pip install . --no-deps --no-build-isolation --no-index

      - name: Log the commit and the version
        run: |
          echo "commit $(git rev-parse HEAD)"
          iris-batch --version

      # A cancel signals only the step's own process: so exec, and no pipe.
      - name: Run the cycle
        id: cycle
        env:
          GH_TOKEN: ${{ steps.token.outputs.token }}
          IRIS_ORGANIZATION: ${{ inputs.organization || github.repository_owner }}
          IRIS_WORKER_CONFIG: ${{ vars.IRIS_WORKER_CONFIG }}
          FILTER: ${{ !github.event.repository.private && '--no-private' || '' }}
        run: |
          printf '%s\n' "$IRIS_WORKER_CONFIG" > IRIS_WORKER_CONFIG
          exec sh scripts/iris-cycle.sh --config IRIS_WORKER_CONFIG ${FILTER:+"$FILTER"} --verdict verdict.txt --error-kind error-kind.txt > snapshot.jsonl

      - name: Print the snapshot
        id: snapshot
        if: always() && steps.cycle.outcome != 'skipped'
        run: |
          [ -s snapshot.jsonl ] || exit 0
          echo "exists=true" >> "$GITHUB_OUTPUT"
          cat snapshot.jsonl

      # Its limit keeps it from costing the snapshot its artifact.
      - name: Compare, and say how the run went
        id: compare
        if: always() && steps.cycle.outcome != 'skipped'
        timeout-minutes: 3
        env:
          IRIS_ACTION_TEMP: ${{ github.workspace }}
          IRIS_ACTION_JOB_TOKEN: ${{ github.token }}
          IRIS_ORGANIZATION: ${{ inputs.organization || github.repository_owner }}
          IRIS_WORKER_FOLDER: ${{ vars.IRIS_WORKER_FOLDER }}
        run: exec python -P -m iris_batch.actions worker

      - name: Upload the snapshot and the changes
        if: always() && steps.snapshot.outputs.exists == 'true'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: refs-snapshot-${{ inputs.organization || github.repository_owner }}
          path: |
            snapshot.jsonl
            changes.jsonl
          if-no-files-found: error
          overwrite: true

      - name: Say why the cycle could not start
        if: failure() && steps.guard.outcome == 'success' && steps.cycle.outcome == 'skipped'
        env:
          MINT: ${{ steps.token.outcome }}
          CHECKOUT: ${{ steps.checkout.outcome }}
        run: |
          if [ "$MINT" = failure ]; then
            text="No token could be minted. Check that the App is installed on the organization, with the permissions Contents: read and Metadata: read. Check app-id and IRIS_WORKER_APP_KEY too. If the organization has an IP allow list, use the action on a runner of your own."
          elif [ "$CHECKOUT" = failure ]; then
            text="The worker could not be checked out. Its repository must be public, be the caller's own, or be one of the organization's that the App can read."
          else
            text="The worker could not be installed. Read the log of the failed step, and run again."
          fi
          echo "::error title=iris-batch::$text"
