name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # The tests of compatibility read the first release from git's history.
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/toolchain
      - run: .ci/run

  # One platform is enough to show that the next tag will not fail on the way.
  try-release:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/toolchain
      - run: make release test-release DIST_PLATFORMS=linux/amd64 REGISTRY=registry.example.com/trial
