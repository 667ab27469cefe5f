MODULE  := github.com/motley/motley
PLUGINS := $(patsubst plugins/%/plugin.yaml,%,$(wildcard plugins/*/plugin.yaml))
# These must each fit one ConfigMap. `motley plugin push` may split the others.
MUST_FIT := aws-passthrough hetzner robot
GUEST_SOURCES := go.mod $(shell find sdk $(addprefix plugins/,$(PLUGINS)) \( -name '*.go' -o -name '*.json' \) ! -name '*_test.go')
# Packages that are compiled to WASM.
GUESTS := ./sdk/... $(addprefix ./plugins/,$(addsuffix /...,$(PLUGINS))) ./test/harness/fixtures/... $(if $(wildcard examples),./examples/...)

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null || echo dev)
# gRPC's trace pages use text/template, with which the linker must keep every exported method. The binary is a third smaller without them.
BUILD = go build -tags grpcnotrace
RELEASE_BUILD = $(BUILD) -ldflags '-s -w -X main.version=$(VERSION) -X main.publishedTo=$(REGISTRY)'
BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH | cut -d: -f1)/bin)
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# Where `make publish` pushes, such as ghcr.io/OWNER. The packaged chart and `motley migrate` then take the image from there.
# An image's name has no capitals, though an owner's may.
override REGISTRY := $(shell echo '$(REGISTRY:/=)' | tr A-Z a-z)
export REGISTRY
COSIGN_FLAGS ?=

CONTAINER_TOOL ?= docker
IMAGE ?= motley:$(VERSION)
IMAGE_PLATFORMS ?= linux/$(shell go env GOARCH)
CA_ROOTS ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))

# Builds, tests and linters share these settings, so that each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
# Its cache names files by their full path. Shared with another checkout, it would read that one's nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint
# No test may look for a cloud identity.
export AWS_EC2_METADATA_DISABLED := true
export SYFT_CHECK_FOR_APP_UPDATE := false

.PHONY: build plugins test test-openstack test-vm race e2e bench bench-e2e fuzz soak lint docs demo install check-names dist image image-layout release test-release publish govulncheck clean
# Under -j, `make release publish` would publish while it builds.
.NOTPARALLEL:

build: plugins
	$(BUILD) -o bin/motley ./host/cmd/motley

# Packs the bundled plugins into bin/plugins, and into the folder that the binary embeds.
# A module holds Go's runtime, so another Go packs them again.
PACKED := bin/plugins/.built-$(firstword $(shell go env GOVERSION))
plugins: $(PACKED)

$(PACKED): $(GUEST_SOURCES)
	rm -rf bin/plugins plugins/packed/*.wasm*
	mkdir -p bin/plugins
	cd bin/plugins && go run ../../host/cmd/motley plugin build --must-fit $(addprefix $(MODULE)/plugins/,$(MUST_FIT))
	cd bin/plugins && go run ../../host/cmd/motley plugin build $(addprefix $(MODULE)/plugins/,$(filter-out $(MUST_FIT),$(PLUGINS)))
	cp bin/plugins/*.wasm* plugins/packed/
	touch $@

# Go's test cache does not see the plugins that tests compile, hence -count=1. `make lint` runs go vet, so the tests need not.
# The C example is tested where clang can be had, the AWS plugin against moto and the alerts with promtool where those can.
test:
	hack/test-tool.sh etcd kube-apiserver kubectl helm >/dev/null
	@hack/test-tool.sh moto_server >/dev/null || echo "moto_server cannot be installed, so the AWS plugin is not tested against moto"
	@hack/test-tool.sh promtool >/dev/null || echo "promtool cannot be obtained, so the alerts and the dashboard's queries are not evaluated"
	@hack/test-tool.sh cosign >/dev/null || echo "cosign cannot be obtained, so signatures are not tested against it"
	go test -vet=off -count=1 -timeout 30m -tags "$$(hack/wasm-clang.sh >/dev/null && echo clang)" ./...

# Runs the OpenStack plugin's cases against real Keystone and Nova. It needs Debian 12.
test-openstack:
	go test -c -o .cache/openstack/integration.test ./host/integration
	cd host/integration && ../../hack/openstack/run.sh ../../.cache/openstack/integration.test -test.run '^TestOpenStack' -test.timeout 30m -test.v

# The race detector needs a C compiler. It multiplies a compile's memory, so the tests that fit one to a limit run only in `make test`.
MEMORY_TESTS := TestACompileThatRanOutOfMemoryWaitsForAHigherLimit|TestWhatDidNotFitIsTriedAgainWhenThereIsRoom|TestFilesOfTheDirectoryTakeOnlyPartOfTheLimit
# Compiling takes most of this target's time, so the largest dependencies are not optimised.
RACE_GCFLAGS := -gcflags=all=-dwarf=false $(foreach module,k8s.io sigs.k8s.io github.com/aws github.com/Azure github.com/google,'-gcflags=$(module)/...=-dwarf=false -N -l')
race:
	hack/test-tool.sh etcd kube-apiserver kubectl >/dev/null
	CGO_ENABLED=1 go test -race $(RACE_GCFLAGS) -short -vet=off -count=1 -timeout 30m -skip '^($(MEMORY_TESTS))$$' ./host/... ./sdk/...

# CLUSTER_AUTOSCALER names the real Cluster Autoscaler binary. RUN picks tests by a regular expression.
WITH_AUTOSCALER = CLUSTER_AUTOSCALER='$(if $(findstring /,$(CLUSTER_AUTOSCALER)),$(abspath $(CLUSTER_AUTOSCALER)),$(CLUSTER_AUTOSCALER))'
# CLUSTER_API names a folder with Cluster API's core controller manager as `manager`, and its CRDs in `crds/`.
# That manager cannot be told to listen on loopback only, so the tests then get a network namespace.
e2e:
	$(if $(CLUSTER_API),hack/test-tool.sh etcd kube-apiserver kube-scheduler kubectl helm >/dev/null && go mod download)
	$(WITH_AUTOSCALER) CLUSTER_API='$(abspath $(CLUSTER_API))' \
		go test $(if $(CLUSTER_API),-exec '$(abspath hack/loopback-only.sh)') -count=1 -tags e2e -timeout 60m -run '$(RUN)' -v ./test/suites/e2e
	$(if $(RUN),,go test -count=1 -tags e2e -run '^TestMigrating' ./test/suites/install)

# Runs the chart under a real kubelet in an emulated machine, with the image in dist/image. STAGES picks some of its steps.
test-vm:
	test -e dist/image/index.json || $(MAKE) image-layout IMAGE_PLATFORMS=linux/amd64
	$(WITH_AUTOSCALER) hack/vm/run.sh $(STAGES)

bench:
	go test -run '^$$' -bench '$(or $(RUN),.)' -benchtime 1x -timeout 60m -p 1 ./test/suites/bench ./host/integration

# Times stock Cluster Autoscaler's whole loop, through Motley and with its in-tree Hetzner provider.
bench-e2e:
	$(WITH_AUTOSCALER) go test -tags e2e -run '^$$' -bench '$(or $(RUN),.)' -benchtime 1x -timeout 60m ./test/suites/e2e

FUZZTIME ?= 20s
fuzz:
	for file in $$(git grep -l '^func Fuzz' -- '*_test.go'); do for name in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) ./$$(dirname $$file) || exit 1; done; done

soak:
	go test -count=1 -tags soak -timeout 60m -run Soak -v ./host/internal/provider ./test/suites/soak

# Tests run natively. Those of a plugin that import Kubernetes or a cloud's SDK are tagged !wasip1, or this would compile all that twice.
lint:
	linter=$$(hack/test-tool.sh golangci-lint) && "$$linter" run && GOOS=wasip1 GOARCH=wasm "$$linter" run $(GUESTS)
	"$$(hack/test-tool.sh actionlint)"
	go vet -tags clang,e2e,release,soak ./...
	go build ./...
	GOOS=wasip1 GOARCH=wasm go vet $(GUESTS)
	GOOS=wasip1 GOARCH=wasm go build $(GUESTS)

# It asks vuln.go.dev, so it is no part of `make lint`.
govulncheck:
	checker=$$(hack/test-tool.sh govulncheck) && "$$checker" ./host/cmd/motley && GOOS=wasip1 GOARCH=wasm "$$checker" $(GUESTS)

# Writes docs/reference/commands.md and metrics.md from the code.
docs:
	go test ./host/cmd/motley -count=1 -run '^TestTheReferenceIsCurrent$$' -update

demo: build
	go run ./test/suites/demo bin/motley

install: plugins
	$(RELEASE_BUILD) -o '$(BINDIR)/motley' ./host/cmd/motley

# GoReleaser takes no list of platforms from outside, so it reads its file through sed.
GORELEASER = goreleaser=$$(hack/test-tool.sh goreleaser) && \
	sed 's|targets: .*|targets: [$(subst /,_,$(DIST_PLATFORMS:%=%,))]|' .goreleaser.yaml | \
	VERSION='$(VERSION)' "$$goreleaser" release --config - --snapshot --clean --parallelism 1 --timeout 2h
GORELEASER_NOTES = dist/artifacts.json dist/config.yaml dist/metadata.json
BUILD_IMAGE = VERSION='$(VERSION)' IMAGE='$(IMAGE)' CA_ROOTS='$(CA_ROOTS)' hack/image.sh
# Helm insists on a semantic version, which a clone without tags does not have.
SEMANTIC = ((0|[1-9][0-9]*)\.){2}(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?
CHART_VERSION = $(or $(shell echo '$(VERSION)' | sed -nE 's/^v?($(SEMANTIC))$$/\1/p'),0.0.0-build-$(subst .,-,$(subst _,-,$(VERSION))))

# Otherwise a name that no registry takes would be built in, and fail when it is pushed or pulled.
check-names:
	@echo '$(VERSION)' | grep -Eqx '[A-Za-z0-9_][A-Za-z0-9._-]*' || \
		{ echo 'VERSION is "$(VERSION)", but the tag of an image has only letters, digits, ".", "_" and "-"' >&2; exit 1; }
	@echo '$(REGISTRY)' | grep -Eqx '((localhost|[a-z0-9.-]+(\.[a-z0-9-]+|:[0-9]+))(/[a-z0-9._-]+)*)?' || \
		{ echo 'REGISTRY is "$(REGISTRY)": write a host and a path, such as ghcr.io/OWNER' >&2; exit 1; }

dist: check-names plugins
	$(GORELEASER) --skip sbom
	rm $(GORELEASER_NOTES)

image: plugins
	IMAGE_PLATFORMS='$(IMAGE_PLATFORMS)' $(BUILD_IMAGE) load '$(CONTAINER_TOOL)'

# Only dist/image, for IMAGE_PLATFORMS.
image-layout: plugins
	IMAGE_PLATFORMS='$(IMAGE_PLATFORMS)' $(BUILD_IMAGE) layout dist/image

# syft cannot look into a WASM module, so go.mod has an SBOM too: it names what the plugins are built from.
release: check-names plugins
	syft=$$(hack/test-tool.sh syft) && export PATH="$${syft%/*}:$$PATH" && $(GORELEASER)
	rm $(GORELEASER_NOTES)
	IMAGE_PLATFORMS='$(filter linux/%,$(DIST_PLATFORMS))' $(BUILD_IMAGE) layout dist/image 'dist/motley_$(VERSION)_image'
	cp -R deploy/chart dist/chart
	$(if $(REGISTRY),sed -e '/No image is published/d' -e 's|^  repository: ""$$|  repository: "$(REGISTRY)/motley"|' deploy/chart/values.yaml >dist/chart/values.yaml)
	"$$(hack/test-tool.sh helm)" package dist/chart --destination dist --version '$(CHART_VERSION)' --app-version '$(VERSION)'
	rm -r dist/chart
	cp bin/plugins/*.wasm* dist/
	SYFT_GOLANG_USE_PACKAGES_LIB=false "$$(hack/test-tool.sh syft)" scan file:go.mod --source-name $(MODULE) --source-version '$(VERSION)' \
		--output 'spdx-json=dist/motley_$(VERSION)_source.spdx.json'
	cd dist && shasum -a 256 *.tgz *.wasm* *_image.digest *_image_*.spdx.json *_source.spdx.json >>SHA256SUMS

# Checks what `make release` left, and publishes it to a registry on loopback. Give it the same DIST_PLATFORMS and REGISTRY.
test-release:
	DIST_PLATFORMS='$(DIST_PLATFORMS)' REGISTRY='$(REGISTRY)' go test -count=1 -tags release -timeout 30m -run '^TestRelease' -v ./test/suites/install

# Without a key in COSIGN_FLAGS, cosign signs through Sigstore's public services.
publish: check-names
	VERSION='$(VERSION)' CHART_VERSION='$(CHART_VERSION)' hack/publish.sh dist '$(REGISTRY)' $(COSIGN_FLAGS)

clean:
	rm -rf bin dist plugins/packed/*.wasm*
