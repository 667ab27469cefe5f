package install

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
)

// Shell is an operator's terminal, with motley, kubectl and helm on its path.
type Shell struct {
	// Dir is where it runs, and TempDir is its TMPDIR.
	Dir, TempDir string

	tb  testing.TB
	env []string
}

// NewShell returns a shell whose commands use the kubeconfig.
func NewShell(tb testing.TB, kubeconfig string, env ...string) *Shell {
	tb.Helper()
	s := &Shell{Dir: tb.TempDir(), TempDir: tb.TempDir(), tb: tb}
	bin, cache := tb.TempDir(), tb.TempDir()
	for link, target := range map[string]string{
		filepath.Join(bin, "motley"): modules.Binary(tb), filepath.Join(bin, "kubectl"): controlplane.Tool(tb, "kubectl"), filepath.Join(bin, "helm"): controlplane.Tool(tb, "helm"),
		filepath.Join(cache, "motley"): modules.CacheDir(), filepath.Join(s.Dir, "deploy"): filepath.Join(modules.Root(), "deploy"),
	} {
		if err := os.Symlink(target, link); err != nil {
			tb.Fatal(err)
		}
	}
	if err := os.MkdirAll(modules.CacheDir(), 0o700); err != nil {
		tb.Fatal(err)
	}
	s.env = motleyproc.Environment(append([]string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "KUBECONFIG=" + kubeconfig,
		"XDG_CACHE_HOME=" + cache, "KUBECACHEDIR=" + cache, "TMPDIR=" + s.TempDir,
	}, env...)...)
	return s
}

// Try runs a command line, and returns its standard output, its standard error and its exit code.
func (s *Shell) Try(line string) (stdout, stderr string, code int) {
	s.tb.Helper()
	var out, errs bytes.Buffer
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.Dir, s.env, &out, &errs
	if err, exit := cmd.Run(), (*exec.ExitError)(nil); err != nil && !errors.As(err, &exit) {
		s.tb.Fatal(err)
	}
	s.tb.Logf("$ %s\n%s%s", line, &errs, &out)
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// Run returns all that a command line prints. The test fails if the command does.
func (s *Shell) Run(line string) string {
	s.tb.Helper()
	stdout, stderr, code := s.Try(line)
	if code != 0 {
		s.tb.Fatalf("%s exited with %d", line, code)
	}
	return stderr + stdout
}
