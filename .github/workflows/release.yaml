# Users verify signatures against this file's name, so renaming it breaks their checks.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  govulncheck:
    uses: ./.github/workflows/govulncheck.yaml

  publish:
    needs: [ci, govulncheck]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
      # cosign signs as this workflow, so there is no key to keep.
      id-token: write
    env:
      VERSION: ${{ github.ref_name }}
      REGISTRY: ghcr.io/${{ github.repository_owner }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/toolchain
        with:
          # Nothing that another run has left goes into a release.
          cache: "false"
      - run: make release test-release
      - name: Log in to the registry
        env:
          GH_TOKEN: ${{ github.token }}
        run: echo "$GH_TOKEN" | "$(hack/test-tool.sh crane)" auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
      - name: Push and sign the image, the chart and the plugins, and sign the checksums
        run: make publish
      - name: Create the GitHub release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          mapfile -t files < <(find dist -maxdepth 1 -type f)
          # The release exists already if its tag was made on GitHub's page for releases, or if this job runs again.
          if gh release view "$VERSION" >/dev/null 2>&1; then
            gh release upload "$VERSION" --clobber "${files[@]}"
          else
            gh release create "$VERSION" --verify-tag --generate-notes --prerelease="$PRERELEASE" "${files[@]}"
          fi
