//go:build clang

package authoring

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
)

// It runs the commands of examples/README.md. `make test` sets the build tag wherever a C compiler can be had.
func TestAPluginInCIsDroppedInRaw(t *testing.T) {
	t.Parallel()
	s, cluster := newShell(t), controlplane.Shared(t)
	clang := strings.TrimSpace(controlplane.Output(t, s.command(inCheckout("hack/wasm-clang.sh"))))
	s.env = append(s.env, "PATH="+clang+":"+filepath.Dir(controlplane.Tool(t, "kubectl"))+":"+os.Getenv("PATH"), "KUBECONFIG="+cluster.Kubeconfig)
	namespace := cluster.Namespace(t)
	s.write("examples/c/rack.c", s.read(inCheckout("examples/c/rack.c")))
	s.run("sh", "-ec", strings.ReplaceAll(s.script(s.read(inCheckout("examples/README.md")), "package main"), "kube-system", namespace))

	s.run("motley", check("rack.wasm", "rack://b/12", "rack://", `rack://b"`)...).
		has(`"rack://b/12": claimed \(the machine in rack b/12\)`, `"rack://": not claimed`, `"rack://b\\"": not claimed`, "rack passes. Warnings: 0")
	motley := s.watch(namespace)
	loop(t, motley.GRPC, autoscaler.Node{Name: "n1", ProviderID: "rack://b/12", Labels: map[string]string{"providerID": "other"}})
	if route := motley.Routes()["n1"]; route.Plugin != "rack" || route.State != "fixed" {
		t.Errorf("got %+v, want a fixed node of rack", route)
	}
}
