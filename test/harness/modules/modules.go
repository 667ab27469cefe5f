// Package modules builds real plugins and the real binary for tests, each once in a test process, and publishes the checkout as a Go module.
package modules

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"

	"github.com/motley/motley/internal/wasmbuild"
	"github.com/motley/motley/plugins"
)

// root is found before any test changes the working directory. The binary holds no paths, because of -trimpath.
var root = func() string {
	dir, _ := os.Getwd() // Without one, the first build fails and says so.
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}()

// Root is the checkout.
func Root() string { return root }

// CacheDir is the compilation cache that all tests share.
func CacheDir() string { return filepath.Join(Root(), ".cache", "wazero") }

var built sync.Map // of func() ([]byte, error), by package

// Build returns the module of a package, named by its path in the checkout, such as "plugins/hetzner".
func Build(tb testing.TB, pkg string) []byte {
	tb.Helper()
	once, _ := built.LoadOrStore(pkg, sync.OnceValues(func() ([]byte, error) {
		return wasmbuild.Toolchain{Dir: Root()}.Build(context.Background(), "./"+pkg)
	}))
	wasm, err := once.(func() ([]byte, error))()
	must(tb, err)
	return wasm
}

// Bundled stands in for the binary's embedded files, with the named plugins.
func Bundled(tb testing.TB, names ...string) fstest.MapFS {
	tb.Helper()
	files := fstest.MapFS{}
	for _, name := range names {
		for _, file := range []string{name + "/plugin.yaml", name + "/describe.json"} {
			data, err := fs.ReadFile(plugins.Files, file)
			must(tb, err)
			files[file] = &fstest.MapFile{Data: data}
		}
		files["packed/"+name+".wasm"] = &fstest.MapFile{Data: Build(tb, "plugins/"+name)}
	}
	return files
}

var binary struct {
	once sync.Once
	path string
	err  error
}

// Binary returns the path of a motley binary that has the bundled plugins as their source now stands.
func Binary(tb testing.TB) string {
	tb.Helper()
	var names []string
	manifests, _ := fs.Glob(plugins.Files, "*/plugin.yaml") // The pattern is well formed.
	for _, manifest := range manifests {
		names = append(names, filepath.Dir(manifest))
	}
	bundled := Bundled(tb, names...)
	binary.once.Do(func() { binary.path, binary.err = buildBinary(bundled, tb.TempDir()) })
	must(tb, binary.err)
	return binary.path
}

// buildBinary embeds the modules through an overlay, so the checkout stays as it is, whatever `make build` left in it.
func buildBinary(bundled fstest.MapFS, scratch string) (string, error) {
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	stale, _ := filepath.Glob(filepath.Join(Root(), "plugins", "packed", "*.wasm*"))
	for _, file := range stale {
		overlay.Replace[file] = ""
	}
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		return "", err
	}
	for name, file := range bundled {
		if filepath.Ext(name) == ".wasm" {
			module := filepath.Join(scratch, filepath.Base(name))
			if err := os.WriteFile(module, encoder.EncodeAll(file.Data, nil), 0o600); err != nil {
				return "", err
			}
			overlay.Replace[filepath.Join(Root(), "plugins", name+".zst")] = module
		}
	}
	encoded, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	overlayFile := filepath.Join(scratch, "overlay.json")
	if err := os.WriteFile(overlayFile, encoded, 0o600); err != nil {
		return "", err
	}
	// Each test package has a binary of its own, which outlives the test that built it.
	out := filepath.Join(Root(), ".cache", "bin", filepath.Base(os.Args[0]), "motley")
	cmd := exec.Command("go", "build", "-tags=grpcnotrace", "-overlay", overlayFile, "-ldflags=-s -w", "-o", out, "./host/cmd/motley")
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building motley: %w\n%s", err, output)
	}
	return out, nil
}
