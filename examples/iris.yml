# Sends what has changed to an Iris server each night. Copy this to .github/workflows/ in a private
# repository. docs/workflow.md has the set-up, and docs/recipes.md what Iris needs besides.
name: Iris

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      analyze:
        description: Analyze what is pending. Otherwise the run only lists it.
        type: boolean
        default: false
      requests:
        description: "Commands to run first, such as: redo api; snooze web --for 14d"
        type: string

concurrency:
  group: iris-batch-iris

jobs:
  analyze:
    runs-on: ubuntu-latest
    timeout-minutes: 200 # Jobs start for two hours, and the last one may take a third.
    permissions:
      contents: write # For the job's folder, which is kept in a ref of this repository.
    steps:
      - name: Install Iris and log in
        env:
          IRIS_SERVER_URL: ${{ vars.IRIS_SERVER_URL }}
          IRIS_INGEST_TOKEN: ${{ secrets.IRIS_INGEST_TOKEN }}
        run: |
          curl -fsS --retry 3 --max-time 120 -o "$RUNNER_TEMP/install-iris.sh" "$IRIS_SERVER_URL/install.sh"
          IRIS_INGEST_TOKEN='' IRIS_VERSION=1.5.0 IRIS_YES=1 IRIS_INSTALL_METHOD=pip sh "$RUNNER_TEMP/install-iris.sh"
          ~/.local/bin/iris login --server "$IRIS_SERVER_URL" --token "$IRIS_INGEST_TOKEN"
          chmod 700 ~/.iris
      # EDIT: the owner of your copy of iris-batch, and a commit of it.
      - uses: OWNER/iris-batch@0000000000000000000000000000000000000000
        with:
          app-id: ${{ vars.IRIS_WORKER_APP_ID }}
          private-key: ${{ secrets.IRIS_WORKER_APP_KEY }}
          config: ${{ vars.IRIS_WORKER_CONFIG }}
          analyze: ${{ github.event_name == 'schedule' || inputs.analyze }}
          name: iris
          # Iris's windows move without a push, so each active repository is analyzed weekly.
          requests: ${{ github.event_name == 'schedule' && 'redo --older-than 6.5d --pushed-within 92d' || inputs.requests }}
          options: --pass-token
          run: PATH=$HOME/.local/bin:$PATH exec sh "$GITHUB_ACTION_PATH/examples/iris.sh"
