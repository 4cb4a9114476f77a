# One cycle over one organization. docs/workflow.md has the set-up, examples/caller.yml a caller.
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

jobs:
  cycle:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      # Given empty values, checkout would silently take the caller's repository.
      - name: Require the worker's own commit
        env:
          WORKER_REPOSITORY: ${{ job.workflow_repository }}
          WORKER_SHA: ${{ job.workflow_sha }}
        run: |
          if [ -z "$WORKER_REPOSITORY" ] || [ -z "$WORKER_SHA" ]; then
            echo "::error::job.workflow_repository or job.workflow_sha is empty, as on Enterprise Server, so the worker cannot check out its own commit. Run scripts/iris-cycle.sh from a workflow of your own."
            exit 1
          fi

      - name: Check out the worker
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          persist-credentials: false

      - name: Set up Python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"

      - name: Install
        run: pip install .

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

      # A cancel signals only the step's own process: so exec, and no pipe.
      - name: Run the cycle
        id: cycle
        env:
          GH_TOKEN: ${{ steps.token.outputs.token }}
          IRIS_ORGANIZATION: ${{ inputs.organization || github.repository_owner }}
        run: exec scripts/iris-cycle.sh > snapshot.jsonl

      - name: Upload the snapshot
        if: always() && steps.cycle.outcome != 'skipped'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: refs-snapshot-${{ inputs.organization || github.repository_owner }}
          path: snapshot.jsonl
          if-no-files-found: error
          overwrite: true

      - name: Print the snapshot
        if: always() && steps.cycle.outcome != 'skipped'
        run: cat snapshot.jsonl

      - name: Summarize
        if: always() && steps.cycle.outcome != 'skipped'
        run: |
          iris-batch report snapshot.jsonl >> "$GITHUB_STEP_SUMMARY"
          # Only digits reach the annotation, never a server's text.
          failed=$(sed -n '$s/.*,"failed":\([0-9]*\),.*/\1/p' snapshot.jsonl)
          if [ "${failed:-0}" -gt 0 ]; then
            echo "::warning title=iris-batch::$failed of the repositories failed. The job summary says why."
          fi
