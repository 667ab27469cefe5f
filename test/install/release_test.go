package install

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/motley/motley/test/controlplane"
	"github.com/motley/motley/test/modules"
	"github.com/motley/motley/test/motleyproc"
)

var published = module.Version{Path: "github.com/motley/motley", Version: "v0.7.0"}

var notSource = regexp.MustCompile(`^(\.git|\.cache|bin|dist)$|\.wasm(\.\w+)?$`)

// clone copies the checkout's source as it now stands, without anything that a build left.
func clone(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, fs.WalkDir(os.DirFS(modules.Root()), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case notSource.MatchString(path) && entry.IsDir():
			return fs.SkipDir
		case notSource.MatchString(path):
			return nil
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(dir, path), 0o700)
		}
		return os.WriteFile(filepath.Join(dir, path), []byte(read(t, modules.Root(), path)), 0o700)
	}))
	return dir
}

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, motleyproc.Environment(env...)
	return controlplane.Output(t, cmd)
}

// expectMainJob runs an installed binary from a folder of its own.
func expectMainJob(t *testing.T, binary string, args ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	cloud, variables := newCloud(t)
	var env []string
	for _, variable := range variables {
		env = append(env, variable.Name+"="+variable.Value)
	}
	motley := serve(t, binary, env, append(args, "--nodes="+workers, "--cache-dir="+modules.CacheDir())...)
	expectScaleUp(t, motley.GRPC, cloud)
	if version := run(t, "", nil, binary, "--version"); !strings.Contains(version, published.Version) {
		t.Errorf("want version %s, got %s", published.Version, version)
	}
}

func TestArchiveAndMakeInstallWorkWithoutTheCheckout(t *testing.T) {
	source, installed, unpacked := clone(t), t.TempDir(), t.TempDir()
	run(t, source, []string{"GOBIN=" + installed}, "make", "install", "dist",
		"VERSION="+published.Version, "DIST_PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)

	archive := fmt.Sprintf("motley_%s_%s_%s.tar.gz", published.Version, runtime.GOOS, runtime.GOARCH)
	want := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, source, "dist", archive))), archive)
	if sums := read(t, source, "dist", "SHA256SUMS"); sums != want {
		t.Errorf("SHA256SUMS has %q, want %q", sums, want)
	}
	run(t, unpacked, nil, "tar", "-xzf", filepath.Join(source, "dist", archive))
	must(t, os.RemoveAll(source))

	t.Run("make install", func(t *testing.T) { expectMainJob(t, filepath.Join(installed, "motley")) })
	t.Run("archive", func(t *testing.T) { expectMainJob(t, filepath.Join(unpacked, "motley")) })
}

// publish serves the checkout as a released module from a folder, and returns the environment of a Go
// that has only that and the dependencies which this machine has downloaded.
func publish(t *testing.T) []string {
	t.Helper()
	source, proxy := clone(t), t.TempDir()
	versions := filepath.Join(proxy, published.Path, "@v")
	must(t, os.MkdirAll(versions, 0o700))
	var archive strings.Builder
	must(t, zip.CreateFromDir(&archive, published, source))
	for name, content := range map[string]string{
		"list":                      published.Version,
		published.Version + ".info": fmt.Sprintf(`{"Version":%q}`, published.Version),
		published.Version + ".mod":  read(t, source, "go.mod"),
		published.Version + ".zip":  archive.String(),
	} {
		must(t, os.WriteFile(filepath.Join(versions, name), []byte(content), 0o600))
	}
	downloads := filepath.Join(strings.TrimSpace(run(t, "", nil, "go", "env", "GOMODCACHE")), "cache", "download")
	return []string{
		"GOPROXY=file://" + proxy + ",file://" + downloads, "GONOPROXY=none", "GOSUMDB=off", "GOMODCACHE=" + t.TempDir(),
		// With make's flags, the dependencies are already compiled.
		"GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
	}
}

func TestGoInstallSaysHowToBuildTheModules(t *testing.T) {
	bin, plugins := t.TempDir(), t.TempDir()
	env := append(publish(t), "GOBIN="+bin)
	run(t, bin, env, "go", "install", published.Path+"/host/cmd/motley@latest")
	binary := filepath.Join(bin, "motley")

	problem, _ := serve(t, binary, nil, "--cache-dir=").Status().Problem("no embedded modules")
	command := regexp.MustCompile("`motley (plugin build [^`]+)`").FindStringSubmatch(problem.Cause + problem.Fix)
	if command == nil {
		t.Fatalf("status gives no command: %+v", problem)
	}
	run(t, plugins, env, binary, strings.Fields(command[1])...)
	expectMainJob(t, binary, "--plugins="+plugins)
}
