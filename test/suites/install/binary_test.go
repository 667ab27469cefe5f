package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/project"
	"github.com/motley/motley/test/sim/hetznersim"
)

const version = "v0.7.0"

func command(dir string, env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, motleyproc.Environment(env...)
	return cmd
}

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	return controlplane.Output(t, command(dir, env, program, args...))
}

// expectMainJob runs an installed binary from a folder of its own, and returns its log.
func expectMainJob(t *testing.T, binary, cacheDir string, env ...string) string {
	t.Helper()
	t.Chdir(t.TempDir())
	cloud := project.Start(hetznersim.Options{})
	t.Cleanup(cloud.Close)
	motley := install.Serve(t, binary, append(env, cloud.Env...), "--nodes="+workers, "--cache-dir="+cacheDir)
	expectScaleUp(t, motley.GRPC, cloud.Cloud)
	if problems := motley.Status().Problems; len(problems) > 0 {
		t.Errorf("status has problems: %+v", problems)
	}
	motley.Kill()
	return motley.Log()
}

// expectReleased holds a binary to what one with its modules built in does: it needs no Go.
func expectReleased(t *testing.T, binary, version string) {
	t.Helper()
	expectMainJob(t, binary, modules.CacheDir(), "PATH=")
	expectVersion(t, binary, version)
}

func expectVersion(t *testing.T, binary, version string) {
	t.Helper()
	if got := run(t, "", nil, binary, "--version"); !strings.Contains(got, version) {
		t.Errorf("want version %s, got %s", version, got)
	}
}

// expectBuildsOnFirstUse holds a binary to what one from `go install` does. env leads Go to the plugins' dependencies.
func expectBuildsOnFirstUse(t *testing.T, binary string, env ...string) {
	t.Helper()
	cache := t.TempDir()
	built := func(output string) (plugins string) {
		for _, match := range regexp.MustCompile(`Building the bundled plugin (\S+)`).FindAllStringSubmatch(output, -1) {
			plugins += match[1] + " "
		}
		return strings.TrimSpace(plugins)
	}
	if log := expectMainJob(t, binary, cache, env...); built(log) != "hetzner" {
		t.Errorf("with only Hetzner configured, it built %q:\n%s", built(log), log)
	}
	if log := expectMainJob(t, binary, cache, "PATH="); built(log) != "" {
		t.Errorf("at its second start it built %q", built(log))
	}
	output, err := command("", env, binary, "route", "--cache-dir="+cache, "hrobot://7").CombinedOutput()
	if err != nil || built(string(output)) != "robot" || !regexp.MustCompile(`hrobot://7 .*fixed`).Match(output) {
		t.Errorf("route should build robot, and say that it claims the node: %v\n%s", err, output)
	}
}

func TestMakeInstallWorksWithoutTheCheckout(t *testing.T) {
	source, bin := modules.Clone(t, "."), t.TempDir()
	run(t, source, []string{"GOBIN=" + bin}, "make", "install", "VERSION="+version)
	must(t, os.RemoveAll(source))
	expectReleased(t, filepath.Join(bin, "motley"), version)
}

func TestGoInstallInACloneBuildsPluginsOnFirstUse(t *testing.T) {
	source, bin := modules.Clone(t, "."), t.TempDir()
	run(t, source, []string{"GOBIN=" + bin}, "go", "install", "-ldflags=-s -w", "./host/cmd/motley")
	must(t, os.RemoveAll(source))
	expectBuildsOnFirstUse(t, filepath.Join(bin, "motley"))
}
