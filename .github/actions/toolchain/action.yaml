name: Toolchain
description: Installs Go, and micromamba for the tools that hack/test-tool.sh obtains
inputs:
  cache:
    description: Whether Go's caches are restored from earlier runs
    default: "true"
runs:
  using: composite
  steps:
    # go.mod names the oldest Go that works. The newest patch release has the standard library's fixes.
    - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
      with:
        go-version: "1.26"
        check-latest: true
        cache: ${{ inputs.cache }}
    - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
      with:
        init-shell: none
        generate-run-shell: false
