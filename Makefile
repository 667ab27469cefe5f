MODULE  := github.com/motley/motley
PLUGINS := $(patsubst plugins/%/plugin.yaml,%,$(wildcard plugins/*/plugin.yaml))
GUEST_SOURCES := go.mod $(shell find sdk $(addprefix plugins/,$(PLUGINS)) -name '*.go' ! -name '*_test.go')
# Packages that are compiled to WASM.
GUESTS := ./sdk/... $(addprefix ./plugins/,$(addsuffix /...,$(PLUGINS))) ./test/fixtures/...

# No test may look for a cloud identity.
export AWS_EC2_METADATA_DISABLED := true

.PHONY: build plugins test lint demo clean

build: plugins
	CGO_ENABLED=0 go build -trimpath -o bin/motley ./host/cmd/motley

# Packs the bundled plugins into bin/plugins, and into the folder that the binary embeds.
plugins: bin/plugins/.built

bin/plugins/.built: $(GUEST_SOURCES)
	rm -rf bin/plugins plugins/packed/*.wasm*
	mkdir -p bin/plugins
	cd bin/plugins && CGO_ENABLED=0 go run -trimpath ../../host/cmd/motley plugin build --must-fit $(addprefix $(MODULE)/plugins/,$(PLUGINS))
	cp bin/plugins/*.wasm* plugins/packed/
	touch $@

# Go's test cache does not see the plugins that tests compile, hence -count=1.
test:
	go test -count=1 ./...

lint:
	golangci-lint run
	GOOS=wasip1 GOARCH=wasm golangci-lint run $(GUESTS)
	go vet -tags e2e,soak ./...
	go build ./...
	GOOS=wasip1 GOARCH=wasm go vet $(GUESTS)
	GOOS=wasip1 GOARCH=wasm go build $(GUESTS)

demo: build
	go run ./test/demo bin/motley

clean:
	rm -rf bin dist plugins/packed/*.wasm*
