// Package authoring tests the plugin author's tools from outside, through the real binary.
package authoring

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
)

func TestMain(m *testing.M) {
	defer controlplane.StopShared()
	m.Run()
}

// shell is a user's folder, outside the checkout and without a module proxy.
// It has make's -trimpath, without which Go would compile every dependency again.
type shell struct {
	*testing.T
	dir, motley string
	env         []string
}

func newShell(t *testing.T, env ...string) shell {
	t.Helper()
	return shell{t, t.TempDir(), modules.Binary(t), append([]string{"GOPROXY=off", "GOWORK=", "GOFLAGS=-buildvcs=false -trimpath"}, env...)}
}

func (s shell) in(dir string) shell {
	s.dir = filepath.Join(s.dir, dir)
	return s
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	if program == "motley" {
		program = s.motley
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, append(motleyproc.Environment(s.env...), "PWD="+s.dir)
	return cmd
}

// printed is all that a command wrote.
type printed struct {
	*testing.T
	text string
}

func (s shell) run(program string, args ...string) printed {
	s.Helper()
	output, err := s.command(program, args...).CombinedOutput()
	if err != nil {
		s.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return printed{s.T, string(output)}
}

func (s shell) fails(args ...string) printed {
	s.Helper()
	cmd := s.command("motley", args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 {
		s.Fatalf("motley %q: got %v, want exit status 1\n%s", args, err, output)
	}
	return printed{s.T, string(output)}
}

// check returns the arguments of `motley plugin check`.
func check(args ...string) []string {
	return append([]string{"plugin", "check", "--cache-dir", modules.CacheDir()}, args...)
}

func (p printed) has(patterns ...string) {
	p.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(p.text) {
			p.Errorf("no %q in:\n%s", pattern, p.text)
		}
	}
}

func (s shell) write(file, content string) {
	s.Helper()
	file = filepath.Join(s.dir, file)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		s.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		s.Fatal(err)
	}
}

func (s shell) read(file string) string {
	s.Helper()
	if !filepath.IsAbs(file) {
		file = filepath.Join(s.dir, file)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		s.Fatal(err)
	}
	return string(data)
}

func inCheckout(file string) string { return filepath.Join(modules.Root(), file) }

// module puts a package's module in the folder and returns its name. gzip is much the quickest packing.
func (s shell) module(pkg string) string {
	s.Helper()
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	if _, err := writer.Write(modules.Build(s, pkg)); err != nil || writer.Close() != nil {
		s.Fatal("packing failed", err)
	}
	file := path.Base(pkg) + ".wasm.gz"
	s.write(file, packed.String())
	return file
}

func serve(t *testing.T, cloud http.Handler) string {
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	return server.URL
}

// watch runs Motley on a namespace of the shared cluster, and points the shell at that cluster.
func (s *shell) watch(namespace string, args ...string) *install.Motley {
	s.Helper()
	cluster := controlplane.Shared(s)
	s.env = append(s.env, "KUBECONFIG="+cluster.Kubeconfig)
	return install.Serve(s, s.motley, nil, append(args, "--namespace", namespace, "--kubeconfig", cluster.Kubeconfig, "--cache-dir", modules.CacheDir())...)
}

// loop makes one loop of Cluster Autoscaler's calls.
func loop(t *testing.T, address string, nodes ...autoscaler.Node) autoscaler.View {
	t.Helper()
	view, err := autoscaler.Connect(t, address).Loop(t.Context(), nodes...)
	if err != nil {
		t.Fatal(err)
	}
	return view
}

const pollEvery = 250 * time.Millisecond

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(pollEvery) {
		if t.Failed() || time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
