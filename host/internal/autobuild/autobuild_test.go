package autobuild

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/wasm/meter"
	"github.com/motley/motley/internal/wasmbuild"
	"github.com/motley/motley/plugins"
	"github.com/motley/motley/test/harness/modules"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAModuleIsTheOneThatAReleaseHasAndIsBuiltOnce(t *testing.T) {
	released := meter.JoinData(modules.Build(t, "plugins/robot"))
	t.Setenv("GOFLAGS", "-mod=vendor")
	t.Setenv("GOWORK", filepath.Join(t.TempDir(), "go.work"))
	cache := t.TempDir()
	expect := func(cacheDir, said string) {
		t.Helper()
		var progress strings.Builder
		packed, err := New(cacheDir, &progress).Module(t.Context(), "robot")
		must(t, err)
		wasm, err := pack.Unpack(pack.Zstd, packed)
		must(t, err)
		if !bytes.Equal(wasm, released) {
			t.Error("the module differs from the one that is built in the checkout")
		}
		if got := progress.String(); !strings.Contains(got, said) || (said == "") != (got == "") {
			t.Errorf("the progress is %q, want %q in it", got, said)
		}
	}
	expect(cache, "kept it in "+cache)

	kept, _ := filepath.Glob(filepath.Join(cache, "bundled", "robot-*"))
	must(t, os.Truncate(kept[0], 100_000))
	expect(cache, "Building the bundled plugin robot")
	// A file in place of the folder.
	expect(kept[0], "The next start will build it again")

	t.Setenv("PATH", "")
	expect(cache, "")
}

func TestWithoutGoTheErrorSaysSoAndMayPass(t *testing.T) {
	t.Setenv("PATH", "")
	_, err := New(t.TempDir(), io.Discard).Module(t.Context(), "robot")
	if !errors.Is(err, backend.ErrTryAgain) || !strings.Contains(err.Error(), "no go command") {
		t.Errorf("got %v", err)
	}
}

// A plugin that gains a subfolder, an embedded file of another kind or an import from outside sdk/ would build in a clone and nowhere else.
func TestTheBinaryHasAllTheSourceOfEveryPlugin(t *testing.T) {
	manifests, err := fs.Glob(plugins.Files, "*/plugin.yaml")
	must(t, err)
	digests := map[string]bool{}
	for _, manifest := range manifests {
		plugin, dir := path.Dir(manifest), t.TempDir()
		source, err := sourceOf(plugin)
		must(t, err)
		must(t, source.write(dir))
		_, err = wasmbuild.Toolchain{Dir: dir}.Run(t.Context(), "list", "-deps", "./plugins/"+plugin)
		must(t, err)
		digests[source.digest()] = true
		source["sdk/sdk.go"] = append(source["sdk/sdk.go"], '\n')
		digests[source.digest()] = true
	}
	if len(digests) != 2*len(manifests) || len(manifests) == 0 {
		t.Errorf("%d plugins, each before and after a change of the SDK, have %d digests", len(manifests), len(digests))
	}
}
