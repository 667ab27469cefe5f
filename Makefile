MODULE  := github.com/motley/motley
PLUGINS := $(patsubst plugins/%/plugin.yaml,%,$(wildcard plugins/*/plugin.yaml))
# These must each fit one ConfigMap. `motley plugin push` may split the others.
MUST_FIT := aws-passthrough hetzner robot
GUEST_SOURCES := go.mod $(shell find sdk $(addprefix plugins/,$(PLUGINS)) \( -name '*.go' -o -name '*.json' \) ! -name '*_test.go')
# Packages that are compiled to WASM.
GUESTS := ./sdk/... $(addprefix ./plugins/,$(addsuffix /...,$(PLUGINS))) ./test/harness/fixtures/... $(if $(wildcard examples),./examples/...)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
RELEASE_BUILD = go build -ldflags '-s -w -X main.version=$(VERSION)'
BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH | cut -d: -f1)/bin)
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

CONTAINER_TOOL ?= docker
IMAGE ?= motley:$(VERSION)
IMAGE_PLATFORMS ?= linux/$(shell go env GOARCH)

# Builds, tests and linters share these settings, so that each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
# No test may look for a cloud identity.
export AWS_EC2_METADATA_DISABLED := true

.PHONY: build plugins test test-openstack race e2e bench bench-e2e fuzz soak lint demo install dist image clean

build: plugins
	go build -o bin/motley ./host/cmd/motley

# Packs the bundled plugins into bin/plugins, and into the folder that the binary embeds.
plugins: bin/plugins/.built

bin/plugins/.built: $(GUEST_SOURCES)
	rm -rf bin/plugins plugins/packed/*.wasm*
	mkdir -p bin/plugins
	cd bin/plugins && go run ../../host/cmd/motley plugin build --must-fit $(addprefix $(MODULE)/plugins/,$(MUST_FIT))
	cd bin/plugins && go run ../../host/cmd/motley plugin build $(addprefix $(MODULE)/plugins/,$(filter-out $(MUST_FIT),$(PLUGINS)))
	cp bin/plugins/*.wasm* plugins/packed/
	touch $@

# Go's test cache does not see the plugins that tests compile, hence -count=1.
# The C example is tested where clang can be had, the AWS plugin against moto and the alerts with promtool where those can.
test:
	hack/test-tool.sh etcd kube-apiserver kubectl helm >/dev/null
	@hack/test-tool.sh moto_server >/dev/null || echo "moto_server cannot be installed, so the AWS plugin is not tested against moto"
	@hack/test-tool.sh promtool >/dev/null || echo "promtool cannot be obtained, so the alerts and the dashboard's queries are not evaluated"
	go test -count=1 -timeout 30m -tags "$$(hack/wasm-clang.sh >/dev/null && echo clang)" ./...

# Runs the OpenStack plugin's cases against real Keystone and Nova. It needs Debian 12.
test-openstack:
	go test -c -o .cache/openstack/integration.test ./host/integration
	cd host/integration && ../../hack/openstack/run.sh ../../.cache/openstack/integration.test -test.run '^TestOpenStack' -test.timeout 30m -test.v

# The race detector needs a C compiler. It multiplies a compile's memory, so the tests that fit one to a limit run only in `make test`.
MEMORY_TESTS := TestACompileThatRanOutOfMemoryWaitsForAHigherLimit|TestWhatDidNotFitIsTriedAgainWhenThereIsRoom|TestFilesOfTheDirectoryTakeOnlyPartOfTheLimit
race:
	hack/test-tool.sh etcd kube-apiserver kubectl >/dev/null
	CGO_ENABLED=1 go test -race -count=1 -timeout 30m -skip '^($(MEMORY_TESTS))$$' ./host/... ./sdk/...

# CLUSTER_AUTOSCALER names the real Cluster Autoscaler binary. RUN picks tests by a regular expression.
WITH_AUTOSCALER = CLUSTER_AUTOSCALER='$(if $(findstring /,$(CLUSTER_AUTOSCALER)),$(abspath $(CLUSTER_AUTOSCALER)),$(CLUSTER_AUTOSCALER))'
# CLUSTER_API names a folder with Cluster API's core controller manager as `manager`, and its CRDs in `crds/`.
# That manager cannot be told to listen on loopback only, so the tests then get a network namespace.
e2e:
	$(if $(CLUSTER_API),hack/test-tool.sh etcd kube-apiserver kube-scheduler kubectl helm >/dev/null && go mod download)
	$(WITH_AUTOSCALER) CLUSTER_API='$(abspath $(CLUSTER_API))' \
		go test $(if $(CLUSTER_API),-exec '$(abspath hack/loopback-only.sh)') -count=1 -tags e2e -timeout 60m -run '$(RUN)' -v ./test/suites/e2e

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

lint:
	linter=$$(hack/test-tool.sh golangci-lint) && "$$linter" run && GOOS=wasip1 GOARCH=wasm "$$linter" run $(GUESTS)
	go vet -tags clang,e2e,soak ./...
	go build ./...
	GOOS=wasip1 GOARCH=wasm go vet $(GUESTS)
	GOOS=wasip1 GOARCH=wasm go build $(GUESTS)

demo: build
	go run ./test/suites/demo bin/motley

install: plugins
	$(RELEASE_BUILD) -o '$(BINDIR)/motley' ./host/cmd/motley

dist: $(DIST_PLATFORMS:%=dist/%/motley)
	hack/dist.sh dist '$(VERSION)' $(DIST_PLATFORMS)

# The stem is OS/ARCH.
dist/%/motley: plugins
	GOOS=$(*D) GOARCH=$(*F) $(RELEASE_BUILD) -o $@ ./host/cmd/motley

image:
	$(CONTAINER_TOOL) build --platform $(IMAGE_PLATFORMS) --build-arg 'VERSION=$(VERSION)' --tag '$(IMAGE)' .

clean:
	rm -rf bin dist plugins/packed/*.wasm*
