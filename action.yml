name: promptreg
description: Run the prompts that a change affects, and post a check/cross table to the pull request.
branding: {icon: check-circle, color: green}

inputs:
  working-directory:
    description: The folder of promptreg.yaml.
    default: .
  extras:
    description: promptreg's extras to install, with commas between them (local, semantic).
    default: local
  python:
    description: A Python of 3.11 or later. Packages installed in it, such as your application's, stay importable.
    default: python3
  all:
    description: Run every prompt, changed or not.
    default: "false"
  base:
    description: The ref to compare with. By default it is taken from the event.
    default: ""
  model:
    description: A model of the config to use for every prompt.
    default: ""
  tag:
    description: Run only the cases with this tag.
    default: ""
  shard:
    description: This job's share of the prompts, as I/N. A shard posts no comment.
    default: ""
  max-calls:
    description: Stop with exit 3 after this many calls.
    default: ""
  blame:
    description: Find the lines that caused a regression.
    default: "false"
  fix:
    description: Put a proven patch for each red prompt in the report. Nothing is committed.
    default: "false"
  args:
    description: Further flags for `promptreg check`, with spaces or line ends between them. Quotes are not read.
    default: ""
  cache:
    description: Reuse samples from earlier runs.
    default: "true"
  comment:
    description: Post the report to the pull request.
    default: "true"
  report:
    description: A folder of saved runs or shards to merge and publish, instead of checking.
    default: ""
  token:
    description: The token for the comment, and for fetching the base.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass, conditional, fail or error.
    value: ${{ steps.check.outputs.verdict }}
  cases:
    description: The number of cases in the report.
    value: ${{ steps.check.outputs.cases }}
  regressed:
    description: The number of cases that regressed.
    value: ${{ steps.check.outputs.regressed }}
  calls:
    description: The number of calls to models.
    value: ${{ steps.check.outputs.calls }}
  reports:
    description: A folder with run.json, report.md, report.html and junit.xml.
    value: ${{ steps.check.outputs.reports }}

# The scripts keep to bash 3.2, which is what macOS has.
runs:
  using: composite
  steps:
    - name: Install promptreg
      id: install
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_EXTRAS: ${{ inputs.extras }}
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        venv=$RUNNER_TEMP/promptreg-venv
        "$INPUT_PYTHON" -I -m venv --system-site-packages "$venv"
        if [ -d "$venv/Scripts" ]; then bin=$venv/Scripts; else bin=$venv/bin; fi
        # A venv made from another sees only the system's packages, so the given Python's are added by their path.
        packages=$("$bin/python" -I -X utf8 -c 'import sysconfig; print(sysconfig.get_path("purelib"), end="")')
        "$INPUT_PYTHON" -I -c 'import site; print(f"import site; list(map(site.addsitedir, {site.getsitepackages()!a}))")' >"$packages/application.pth"
        (cd "$GITHUB_ACTION_PATH" && "$bin/python" -I -m pip install --quiet ".${INPUT_EXTRAS:+[$INPUT_EXTRAS]}")
        {
          echo "samples=$(git rev-parse --path-format=absolute --git-common-dir)/promptreg"
          echo "config=$(git hash-object promptreg.yaml || true)"
          echo "project=$(git rev-parse --show-prefix | git hash-object --stdin)"
        } >>"$GITHUB_OUTPUT"

    # Restoring and saving are separate steps, so that a failing run keeps what it paid for too.
    - name: Restore models
      id: models
      if: inputs.extras != '' && inputs.report == ''
      uses: actions/cache/restore@v5 # zizmor: ignore[unpinned-uses]
      with:
        path: |
          ~/.cache/promptreg/models
          ~/.cache/huggingface/hub
        key: promptreg-models-${{ steps.install.outputs.config }}

    - name: Restore samples
      id: samples
      if: inputs.cache == 'true' && inputs.report == ''
      uses: actions/cache/restore@v5 # zizmor: ignore[unpinned-uses]
      with:
        path: ${{ steps.install.outputs.samples }}
        key: promptreg-samples-${{ steps.install.outputs.project }}-${{ inputs.model }}-${{ inputs.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          promptreg-samples-${{ steps.install.outputs.project }}-${{ inputs.model }}-${{ inputs.shard }}-
          promptreg-samples-${{ steps.install.outputs.project }}-

    - name: Check prompts
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PYTHONUTF8: "1"
        INPUT_ALL: ${{ inputs.all }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_TAG: ${{ inputs.tag }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MAX_CALLS: ${{ inputs.max-calls }}
        INPUT_BLAME: ${{ inputs.blame }}
        INPUT_FIX: ${{ inputs.fix }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_REPORT: ${{ inputs.report }}
      run: |
        venv=$RUNNER_TEMP/promptreg-venv
        if [ -d "$venv/Scripts" ]; then bin=$venv/Scripts; else bin=$venv/bin; fi
        reports=$(mktemp -d "$RUNNER_TEMP/promptreg-XXXXXX")
        echo "reports=$reports" >>"$GITHUB_OUTPUT"
        args=(--json "$reports/run.json" --markdown "$reports/report.md" --html "$reports/report.html" --junit "$reports/junit.xml")
        if [ "$INPUT_COMMENT" = true ] && [ -z "$INPUT_SHARD" ]; then args+=(--comment); fi
        if [ -n "$INPUT_REPORT" ]; then
          runs=()
          while IFS= read -r -d '' run; do runs+=("$run"); done < <(find "$INPUT_REPORT" -type f -name '*.json' -print0)
          exec "$bin/promptreg" report "${args[@]}" -- "${runs[@]}"
        fi
        if [ "$INPUT_ALL" = true ]; then args+=(--all); fi
        if [ "$INPUT_BLAME" = true ]; then args+=(--blame); fi
        if [ "$INPUT_FIX" = true ]; then args+=(--fix); fi
        if [ "$INPUT_CACHE" != true ]; then args+=(--no-cache); fi
        args+=(${INPUT_BASE:+"--base=$INPUT_BASE"} ${INPUT_MODEL:+"--model=$INPUT_MODEL"} ${INPUT_TAG:+"--tag=$INPUT_TAG"})
        args+=(${INPUT_SHARD:+"--shard=$INPUT_SHARD"} ${INPUT_MAX_CALLS:+"--max-calls=$INPUT_MAX_CALLS"})
        read -r -d '' -a more <<<"$INPUT_ARGS" || true # it fails at the end of its input
        # A checkout with `persist-credentials: false` leaves git no token to fetch the base with.
        slot=${GIT_CONFIG_COUNT:-0}
        # shellcheck disable=SC2016
        helper='!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f'
        export GIT_CONFIG_COUNT=$((slot + 1)) "GIT_CONFIG_KEY_$slot=credential.$GITHUB_SERVER_URL.helper" "GIT_CONFIG_VALUE_$slot=$helper"
        exec "$bin/promptreg" check "${args[@]}" "${more[@]}"

    - name: Save samples
      if: ${{ !cancelled() && steps.samples.outcome == 'success' && steps.check.outputs.calls > 0 }}
      uses: actions/cache/save@v5 # zizmor: ignore[unpinned-uses]
      with:
        path: ${{ steps.install.outputs.samples }}
        key: ${{ steps.samples.outputs.cache-primary-key }}

    - name: Save models
      if: ${{ !cancelled() && steps.models.outcome == 'success' && steps.models.outputs.cache-hit != 'true' && steps.check.outputs.calls > 0 }}
      uses: actions/cache/save@v5 # zizmor: ignore[unpinned-uses]
      with:
        path: |
          ~/.cache/promptreg/models
          ~/.cache/huggingface/hub
        key: ${{ steps.models.outputs.cache-primary-key }}
