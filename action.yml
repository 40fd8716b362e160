name: pipeline-governance
description: Check, plan or sync BigQuery policy tags and metadata, from dbt or Dataform config.
branding: {icon: shield, color: blue}

inputs:
  command:
    description: check, plan or sync.
    default: check
  config:
    description: The config file, from the repository's root.
    default: governance.yaml
  env:
    description: One of the config's environments.
  state:
    description: The folder or bucket that holds production's artifacts.
  args:
    description: The command's other options, such as --select "members_*". Quotes group words, and nothing is expanded.
  extras:
    description: Extras to install, with commas between them. They are dataform-api, gs and s3.
  comment:
    description: If true, keep the report in one comment on the pull request. The job needs to write to pull requests.
    default: "false"

outputs:
  exit-status:
    description: The command's own status, which is 1 for a plan with pending changes. Empty if it gave no report.
    value: ${{ steps.run.outputs.exit-status }}
  markdown:
    description: The path of the report that the job's summary shows.
    value: ${{ steps.run.outputs.markdown }}
  json:
    description: The path of the JSON report.
    value: ${{ steps.run.outputs.json }}
  html:
    description: The path of the HTML report.
    value: ${{ steps.run.outputs.html }}
  sarif:
    description: The path of the SARIF report. Empty if the run did not finish, since it would close alerts that still hold.
    value: ${{ steps.run.outputs.sarif }}
  journals:
    description: The folder of a sync's journal, unless args names another. It is also kept as an artifact.
    value: ${{ steps.run.outputs.journals }}

# No step uses a cache, so nothing that a pull request's job saved can decide a production run.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11" # The one that constraints.txt is tested on.
        update-environment: false # The job's own Python, with its dbt, stays first on the path.

    - id: install
      name: Install
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/governance-venv-XXXXXXXX")
        "$PYTHON" -m venv --without-pip "$venv"
        "$PYTHON" -m pip --python "$venv/bin/python" install --quiet --no-cache-dir \
          --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"
        echo "python=$venv/bin/python" >> "$GITHUB_OUTPUT"

    - id: run
      name: Run
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_STATE: ${{ inputs.state }}
        INPUT_ARGS: ${{ inputs.args }}
      run: exec "$PYTHON" "$GITHUB_ACTION_PATH/action/run.py"

    - name: Keep the journal, for rollback
      # A sync that failed or was cancelled may have written too.
      if: always() && steps.run.outputs.journals
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.journals }}
        if-no-files-found: ignore

    - name: Comment
      # A fork's token cannot comment, so its report is only in the job's summary.
      if: >-
        !cancelled() && inputs.comment == 'true' && steps.run.outputs.markdown
        && github.event.pull_request.head.repo.full_name == github.repository
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        GH_TOKEN: ${{ github.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        REPORT: ${{ steps.run.outputs.markdown }}
        SUBJECT: >-
          ${{ github.workflow }} ${{ github.job }} ${{ inputs.command }} ${{ inputs.config }}
          ${{ inputs.env }} ${{ inputs.state }} ${{ inputs.args }}
      run: exec "$PYTHON" "$GITHUB_ACTION_PATH/action/comment.py"
