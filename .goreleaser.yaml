# The archives, their SBOMs and their checksums. `make dist` and `make release` run this, always as a snapshot,
# which needs no tag and no remote and publishes nothing.
version: 2
project_name: motley

snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - main: ./host/cmd/motley
    binary: "{{ .Os }}/{{ .Arch }}/motley"
    no_unique_dist_dir: true
    # The Makefile puts DIST_PLATFORMS in this line.
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    tags: [grpcnotrace]
    ldflags: ["-s -w -X main.version={{ .Version }} -X main.publishedTo={{ .Env.REGISTRY }}"]
    # With fixed times and owners, the same source gives the same archives.
    mod_timestamp: "946684800"

archives:
  - name_template: "motley_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    strip_binary_directory: true
    builds_info: {owner: root, group: root}
    files:
      - src: LICENSE
        info: {owner: root, group: root, mtime: "2000-01-01T00:00:00Z"}

sboms:
  - artifacts: archive
    documents: ["{{ .ArtifactName }}.spdx.json"]
    args: [scan, $artifact, --output, spdx-json=$document]
    # GoReleaser does not pass its own environment on.
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]

checksum:
  name_template: SHA256SUMS

changelog:
  disable: true

release:
  disable: true
