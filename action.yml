# The whole nightly job as one step. docs/workflow.md is its manual, and iris_batch/actions has its logic.
name: iris-batch
description: Analyzes the repositories of an organization that have changed, and keeps the results in a ref.

inputs:
  run:
    description: Your command, as a bash script. It runs in a clone of each pending repository, and writes into $RESULT_DIR.
  app-id:
    description: The client ID or App ID of the GitHub App that reads the organization.
  private-key:
    description: That App's private key.
  token:
    description: A token that reads the organization, in place of an App.
  organization:
    description: The organization to read. The default is the owner of the calling repository.
  analyze:
    description: With false, the run only says what is pending.
    default: "true"
  requests:
    description: Commands to run first, separated by ; or line breaks. Each is redo, snooze or forget.
  acknowledge:
    description: In place of run, the path of a snapshot whose changes your own steps have handled.
  config:
    description: Settings as YAML.
  options:
    description: More options for foreach, after --clone --results results --jobs 4 --budget 2h.
  max-age:
    description: How long a repository may be behind before the run is red. The default is 50h.
  name:
    # It has no `default` key, since it matters whether the caller has set it.
    description: The name of the job's folder. The default is "default".

outputs:
  folder:
    description: The path of the job's folder, with baseline.jsonl, results/ and runs.jsonl.
    value: ${{ steps.begin.outputs.folder }}
  snapshot:
    description: The path of the snapshot.
    value: ${{ steps.begin.outputs.snapshot }}
  changes:
    description: The path of the change records, as they were before any job.
    value: ${{ steps.begin.outputs.changes }}
  logs:
    description: The path of the folder with each job's log.
    value: ${{ steps.begin.outputs.logs }}
  to-clone:
    description: How many repositories were changed or added.
    value: ${{ steps.begin.outputs.to-clone }}
  clone-kb:
    description: Their size in KiB, by GitHub's estimate.
    value: ${{ steps.begin.outputs.clone-kb }}
  unknown:
    description: How many repositories could not be compared.
    value: ${{ steps.begin.outputs.unknown }}

# A cancel signals only a step's own process, so each step uses exec.
runs:
  using: composite
  steps:
    - name: Install iris-batch
      id: install
      shell: bash
      run: exec sh "$GITHUB_ACTION_PATH/scripts/install-action.sh"

    - name: Load the folder, and find out what is pending
      id: begin
      shell: bash
      env:
        IRIS_ACTION_TEMP: ${{ steps.install.outputs.temp }}
        IRIS_ACTION_JOB_TOKEN: ${{ github.token }}
        IRIS_ACTION_APP_ID: ${{ inputs.app-id }}
        IRIS_ACTION_PRIVATE_KEY: ${{ inputs.private-key }}
        IRIS_ACTION_TOKEN: ${{ inputs.token }}
        IRIS_ACTION_RUN: ${{ inputs.run }}
        IRIS_ACTION_ORGANIZATION: ${{ inputs.organization }}
        IRIS_ACTION_ANALYZE: ${{ inputs.analyze }}
        IRIS_ACTION_REQUESTS: ${{ inputs.requests }}
        IRIS_ACTION_ACKNOWLEDGE: ${{ inputs.acknowledge }}
        IRIS_ACTION_CONFIG: ${{ inputs.config }}
        IRIS_ACTION_OPTIONS: ${{ inputs.options }}
        IRIS_ACTION_MAX_AGE: ${{ inputs.max-age }}
        IRIS_ACTION_NAME: ${{ inputs.name }}
      run: exec "$IRIS_ACTION_TEMP/venv/bin/python" -P -m iris_batch.actions begin

    - name: Analyze what is pending
      if: steps.begin.outputs.has-jobs == 'true'
      shell: bash
      env:
        IRIS_ACTION_TEMP: ${{ steps.install.outputs.temp }}
        IRIS_ACTION_APP_ID: ${{ inputs.app-id }}
        IRIS_ACTION_PRIVATE_KEY: ${{ inputs.private-key }}
        IRIS_ACTION_TOKEN: ${{ inputs.token }}
      run: exec "$IRIS_ACTION_TEMP/venv/bin/python" -P -m iris_batch.actions work

    - name: Save the folder, and say how the run went
      if: always() && steps.install.outputs.temp != ''
      shell: bash
      env:
        IRIS_ACTION_TEMP: ${{ steps.install.outputs.temp }}
        IRIS_ACTION_JOB_TOKEN: ${{ github.token }}
      run: exec "$IRIS_ACTION_TEMP/venv/bin/python" -P -m iris_batch.actions end
