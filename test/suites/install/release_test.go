package install_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/motley/motley"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/project"
	"github.com/motley/motley/test/sim/hetznersim"
)

const version = "v0.7.0"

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
	cloud := project.Start(hetznersim.Options{})
	t.Cleanup(cloud.Close)
	expectScaleUp(t, install.Serve(t, binary, cloud.Env, append(args, "--nodes="+workers, "--cache-dir="+modules.CacheDir())...).GRPC, cloud.Cloud)
	if got := run(t, "", nil, binary, "--version"); !strings.Contains(got, version) {
		t.Errorf("want version %s, got %s", version, got)
	}
}

func TestArchiveAndMakeInstallWorkWithoutTheCheckout(t *testing.T) {
	source, installed, unpacked := modules.Clone(t, "."), t.TempDir(), t.TempDir()
	run(t, source, []string{"GOBIN=" + installed}, "make", "install", "dist",
		"VERSION="+version, "DIST_PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)

	archive := fmt.Sprintf("motley_%s_%s_%s.tar.gz", version, runtime.GOOS, runtime.GOARCH)
	want := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, source, "dist", archive))), archive)
	if sums := read(t, source, "dist", "SHA256SUMS"); sums != want {
		t.Errorf("SHA256SUMS has %q, want %q", sums, want)
	}
	run(t, unpacked, nil, "tar", "-xzf", filepath.Join(source, "dist", archive))
	must(t, os.RemoveAll(source))

	t.Run("make install", func(t *testing.T) { expectMainJob(t, filepath.Join(installed, "motley")) })
	t.Run("archive", func(t *testing.T) { expectMainJob(t, filepath.Join(unpacked, "motley")) })
}

func TestGoInstallSaysHowToBuildTheModules(t *testing.T) {
	bin, plugins := t.TempDir(), t.TempDir()
	env := append(modules.Publish(t, modules.Clone(t, "."), version), "GOBIN="+bin)
	run(t, bin, env, "go", "install", motley.Module+"/host/cmd/motley@latest")
	binary := filepath.Join(bin, "motley")

	problem, _ := install.Serve(t, binary, nil, "--cache-dir=").Status().Problem("no embedded modules")
	command := regexp.MustCompile("`motley (plugin build [^`]+)`").FindStringSubmatch(problem.Cause + problem.Fix)
	if command == nil {
		t.Fatalf("status gives no command: %+v", problem)
	}
	run(t, plugins, env, binary, strings.Fields(command[1])...)
	expectMainJob(t, binary, "--plugins="+plugins)
}
