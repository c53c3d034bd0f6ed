name: Wirelatch policy review
description: Checks and tests a policy, and writes what a pull request changes to the job summary. Needs wirelatch on PATH.
inputs:
  config:
    description: The configuration file or folder.
    default: wirelatch.hcl
  base:
    description: The revision to compare HEAD with.
    required: true
  fail-on-widen:
    description: Whether a widening fails the job.
    default: "false"
  token:
    description: If given, the diff is also posted as a comment. It needs pull-requests write.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env:
        WIRELATCH_CONFIG: ${{ inputs.config }}
        BASE: ${{ inputs.base }}
        FAIL_ON_WIDEN: ${{ inputs.fail-on-widen }}
      run: |
        failed=0
        wirelatch policy diff --format markdown --fail-on-widen="$FAIL_ON_WIDEN" -- "$BASE" HEAD > "$RUNNER_TEMP/policy-diff.md" || failed=1
        cat "$RUNNER_TEMP/policy-diff.md" >> "$GITHUB_STEP_SUMMARY"
        wirelatch policy check --format github || failed=1
        wirelatch policy test || failed=1
        exit "$failed"
    # A fork's token cannot write, so its diff stays in the summary.
    - if: ${{ !cancelled() && inputs.token != '' && github.event.pull_request.head.repo.full_name == github.repository }}
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.html_url }}
      run: |
        if [ -s "$RUNNER_TEMP/policy-diff.md" ]; then
          gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/policy-diff.md"
        fi
