# Analyzes each night what has changed, and is red if something is wrong. Copy this to
# .github/workflows/ in a private repository. docs/workflow.md has the set-up.
name: Analysis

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
  group: iris-batch-default

jobs:
  analyze:
    runs-on: ubuntu-latest
    timeout-minutes: 200 # Jobs start for two hours, and the last one may take a third.
    permissions:
      contents: write # For the job's folder, which is kept in a ref of this repository.
    steps:
      # EDIT: the owner of your copy of iris-batch, and a commit of it.
      - uses: OWNER/iris-batch@0000000000000000000000000000000000000000
        with:
          app-id: ${{ vars.IRIS_WORKER_APP_ID }}
          private-key: ${{ secrets.IRIS_WORKER_APP_KEY }}
          config: ${{ vars.IRIS_WORKER_CONFIG }}
          analyze: ${{ github.event_name == 'schedule' || inputs.analyze }}
          requests: ${{ inputs.requests }}
          # EDIT: your command. It runs in a clone of each pending repository.
          run: |
            commits=$(git rev-list --all --count)
            echo "$REPOSITORY has $commits commits" > "${RESULT_DIR:?}/commits.txt"
