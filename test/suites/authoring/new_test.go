package authoring

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/motley/motley"
	"github.com/motley/motley/test/harness/modules"
)

func TestScaffoldsWorkOfflineAndFit(t *testing.T) {
	t.Parallel()
	for _, scaling := range []string{"--scaling=false", "--scaling=true"} {
		s := newShell(t)
		s.run("motley", "plugin", "new", "my-cloud", scaling).has("third_party/motley")
		s = s.in("my-cloud")
		s.run("go", "test", "./...").has(`ok\s+example.com/my-cloud`)
		s.run("go", "mod", "tidy", "-diff")
		if unformatted := s.run("gofmt", "-l", ".").text; unformatted != "" {
			t.Errorf("gofmt would change %s", unformatted)
		}
		if lines := strings.Count(s.read("main.go"), "\n"); lines >= 100 {
			t.Errorf("%s: the plugin has %d lines, want under 100", scaling, lines)
		}
		s.run("go", "list", "-f", "{{.GoFiles}}").has(`^\[main.go\]\n$`)
		s.run("motley", "plugin", "build", "./...").has(`^my-cloud.wasm.zst: \d+ of a ConfigMap's 1048576 bytes, \d+ KiB to spare\n$`)
		spare := 1<<20 - len(s.read("my-cloud.wasm.zst")) - len(s.read("plugin.yaml"))
		if t.Logf("%s: %d bytes to spare", scaling, spare); spare < 100<<10 {
			t.Errorf("%s: only %d bytes of the ConfigMap are left, want 100 KiB", scaling, spare)
		}
	}
}

func TestNewFromACheckoutInAWorkspace(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("go", "work", "init")
	s.run("motley", "plugin", "new", "No", "--checkout", modules.Root(), "--module", "example.org/team/plugin").has("go work use")
	s = s.in("No")
	s.fails("plugin", "build").has("go work use")
	s.run("go", "work", "use", ".")
	s.run("go", "test").has(`ok\s+example.org/team/plugin`)
	// To YAML, a bare no is false.
	s.run("motley", "plugin", "push", "plugin.yaml", "--dry-run").has("configmap/no ")
}

func TestNewRefusals(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("taken/main.go", "mine")
	s.fails("plugin", "new", "taken").has("taken already holds files")
	s.fails("plugin", "new", "my_cloud").has("cannot be a plugin's name")
	s.fails("plugin", "new", "acme", "--module", "a b").has("--module")
	s.fails("plugin", "new", "acme", "--checkout", ".").has("not the top of a clone")
	if left := s.run("find", ".", "-type", "f").text; left != "./taken/main.go\n" || s.read("taken/main.go") != "mine" {
		t.Errorf("it changed the folder:\n%s", left)
	}
}

func TestARelease(t *testing.T) {
	t.Parallel()
	const version = "v0.9.0"
	s := newShell(t)
	s.motley = filepath.Join(s.dir, "motley")
	s.run("go", "build", "-C", modules.Root(), "-ldflags=-s -w -X main.version="+version, "-o", s.motley, "./host/cmd/motley")
	s.run("motley", "plugin", "new", "offline").has("v0.9.0 could not be downloaded, so its SDK is copied")

	// One plugin stands for the bundled ones, which are slow to pack.
	sdkAndRobot := modules.Clone(t, "go.mod", "go.sum", "sdk", "internal/rehearsal", "plugins/bundle.go", "plugins/packed", "plugins/robot")
	s.env = append(s.env, modules.Publish(t, sdkAndRobot, version)...)
	s.run("motley", "plugin", "new", "acme", "--scaling").has("Its SDK is v0.9.0")
	if goMod := s.read("acme/go.mod"); strings.Contains(goMod, "replace") {
		t.Errorf("a released SDK needs no replacement:\n%s", goMod)
	}
	s.in("acme").run("go", "test", ".")
	s.in("acme").run("go", "mod", "tidy", "-diff")
	s.run("motley", "plugin", "build", motley.Module+"/plugins/...@"+version).has(`^robot.wasm.zst: .*\n$`)
	s.fails("plugin", "build", motley.Module+"/plugins/...@v0.8.0").has("if that version is not published")

	for archive := range strings.Lines(s.run("sh", "-c", `find "$GOMODCACHE" -name "*.zip"`).text) {
		if !regexp.MustCompile(`/(motley|go-pdk)/@v/`).MatchString(archive) {
			t.Errorf("a plugin's author had to download %s", archive)
		}
	}
}

func TestTheSDKImportsOnlyItselfAndThePDK(t *testing.T) {
	t.Parallel()
	allowed := regexp.MustCompile(`^(github.com/extism/go-pdk|` + motley.Module + `/(sdk|internal/rehearsal))`)
	for _, target := range [][]string{nil, {"GOOS=wasip1", "GOARCH=wasm"}} {
		// The tests count too: `go mod tidy` in a plugin downloads what they import.
		listed := newShell(t, target...).run("go", "list", "-C", modules.Root(), "-deps", "-test", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./sdk/...")
		listed.has("/sdk/sdkhttp")
		for pkg := range strings.Lines(listed.text) {
			if !allowed.MatchString(pkg) {
				t.Errorf("%v: the SDK imports %s", target, pkg)
			}
		}
	}
}
