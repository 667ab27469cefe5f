package cli

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
)

func TestStatusCheckFollowsAMotleyFromStartToStop(t *testing.T) {
	s, cluster := newShell(t), controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	s.env = []string{"KUBECONFIG=" + cluster.Kubeconfig}
	check := []string{"status", "--check", "-n", namespace}
	checkSays := func(words string) func() bool {
		return func() bool {
			cmd := exec.Command(modules.Binary(t), check...)
			cmd.Env = motleyproc.Environment(s.env...)
			output, _ := cmd.CombinedOutput() // The caller checks the exit code once the words are there.
			return strings.Contains(string(output), words)
		}
	}

	motley, ca := s.serve("--namespace", namespace, "--plugins", s.dir)
	s.matches(s.run(false, "status", "--check", "--http", motley.HTTP), "standing by.*motley: the check fails: no Cluster Autoscaler is calling")
	s.loopUntil(ca, checkSays(": active"))
	s.run(true, check...)

	standby, _ := s.serve("--namespace", namespace)
	standby.Signal(syscall.SIGTERM)
	s.matches(s.run(true, check...), "^Motley [^\n]*: active")

	s.write("broken.wasm", []byte("?"))
	s.loopUntil(ca, checkSays("plugin broken"))
	s.matches(s.run(false, check...), "motley: the check fails: there is an error")
	s.run(true, "status", "-n", namespace)

	motley.Signal(syscall.SIGTERM)
	s.matches(s.run(true, "status", "-n", namespace), "^Motley [^\n]*: stopped .*error +Motley has stopped")
	s.matches(s.run(false, append(check, "-o", "json")...), `"ended": "stopped".*"active": false.*motley: the check fails: Motley is stopped`)
	s.matches(s.run(true, "route", "-n", namespace), "Motley has stopped")
}
