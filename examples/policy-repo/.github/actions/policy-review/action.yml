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
        wirelatch policy diff --format markdown --fail-on-widen="$FAIL_ON_WIDEN" -- "$BASE" HEAD >> "$GITHUB_STEP_SUMMARY" || failed=1
        wirelatch policy check --format github || failed=1
        wirelatch policy test || failed=1
        exit "$failed"
