package authoring

import (
	"os"
	"path/filepath"
	"testing"
)

func TestBuildIsReproducibleFromAnyFolder(t *testing.T) {
	t.Parallel()
	s := newShell(t, "GOFLAGS=-buildvcs=false") // The command must trim the paths by itself.
	s.run("motley", "plugin", "new", "acme")
	s.run("motley", "plugin", "new", "else where/acme")
	s.in("acme").run("motley", "plugin", "build")
	s.write("acme.wasm.br", "an earlier build")
	// The same package twice is one plugin.
	s.run("motley", "plugin", "build", "else where/acme", filepath.Join(s.dir, "else where", "acme", "...")).has(`^acme.wasm.zst: .*\n$`)
	if s.read("acme.wasm.zst") != s.read("acme/acme.wasm.zst") {
		t.Error("the same source in two folders gave different modules")
	}
	if _, err := os.Stat(filepath.Join(s.dir, "acme.wasm.br")); err == nil {
		t.Error("the earlier build is still there")
	}
}

func TestAPluginWithoutAManifestTakesItsPackagesName(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("go.mod", "module example.com/Bare\n")
	s.write("main.go", "package main\n\nfunc main() {}\n")
	s.run("motley", "plugin", "build").has(`^bare.wasm.zst: `)
}

func TestBuildSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.fails("plugin", "build").has("motley plugin new NAME")
	s.fails("plugin", "build", inCheckout("sdk")).has("has no package main")
	s.fails("plugin", "build", inCheckout("examples/rest/main.go")).has("name the plugin's folder")
	s.fails("plugin", "build", inCheckout("examples/rest"), inCheckout("examples/minimal")).has("are both the plugin acme")

	s.run("motley", "plugin", "new", "acme")
	s.write("acme/more.go", "package main\n\nvar _ = missing\n")
	s.fails("plugin", "build", "acme").has("more.go:3:9: undefined: missing")
	s.write("acme/plugin.yaml", "title: acme\n")
	s.fails("plugin", "build", "acme").has(`plugin.yaml: unknown key "title"`)
	s.env = append(s.env, "PATH="+s.dir)
	s.fails("plugin", "build", "acme").has("install Go")
}

func TestMustFitLeavesNoModuleThatDoesNot(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("motley", "plugin", "new", "acme")
	s = s.in("acme")
	s.write("blob", s.run("head", "-c", "700000", "/dev/urandom").text)
	s.write("blob.go", "package main\n\nimport _ \"embed\"\n\n//go:embed blob\nvar blob string\n\nfunc init() { println(blob) }\n")
	s.fails("plugin", "build", "--must-fit").has(`SDK:\n +\d+ KiB  \(all data`, "does not fit one ConfigMap")
	if left, _ := filepath.Glob(filepath.Join(s.dir, "*.wasm*")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
