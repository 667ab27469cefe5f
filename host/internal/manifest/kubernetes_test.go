package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/egress"
)

const (
	managementGrant = "http: [{name: k, kubernetes: true, kubeconfig: {$flag: cloud-config}, paths: [/apis]}]"
	kubeconfigText  = `apiVersion: v1
kind: Config
current-context: m
contexts: [{name: m, context: {cluster: m, user: m}}]
clusters: [{name: m, cluster: {server: "https://management.example"}}]
users: [{name: m, user: {token: ` + hidden + `}}]
`
)

func resolveWithKubeconfig(t *testing.T, text string) (Spec, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "value")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	host := testHost(nil)
	host.Cluster, host.Flags = &rest.Config{Host: "https://own.example"}, map[string][]string{CloudConfigFlag: {path}}
	return resolve(managementGrant, host, true)
}

func TestAKubeconfigLeadsToItsCluster(t *testing.T) {
	fingerprints := map[string]bool{}
	for _, text := range []string{kubeconfigText, "\ufeff" + strings.ReplaceAll(kubeconfigText, "\n", "\r\n")} {
		spec, err := resolveWithKubeconfig(t, text)
		if err != nil {
			t.Fatal(err)
		}
		if config := spec.Grants[0].Credential.(egress.Kubernetes).Config; config.Host != "https://management.example" || config.BearerToken != hidden {
			t.Errorf("the grant leads to %s", config.Host)
		}
		fingerprints[spec.Fingerprint] = true
	}
	if len(fingerprints) != 2 {
		t.Error("a changed file does not reload the plugin")
	}

	host := testHost(nil)
	host.Cluster = &rest.Config{Host: "https://own.example"}
	if spec, err := resolve(managementGrant, host, true); err != nil || spec.Grants[0].Credential.(egress.Kubernetes).Config != host.Cluster {
		t.Errorf("without the flag the grant is %+v, %v", spec.Grants, err)
	}
}

func TestABadKubeconfigNeverMeansTheOwnCluster(t *testing.T) {
	for text, cause := range map[string]string{
		"":                        "no current-context",
		"address: 127.0.0.1:8086": "no current-context",
		kubeconfigText + "\tx":    "not a kubeconfig",
		strings.Replace(kubeconfigText, "current-context: m", "current-context: other", 1): "other",
	} {
		_, err := resolveWithKubeconfig(t, text)
		if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), CloudConfigFlag) || strings.Contains(err.Error(), hidden) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
	wantRefusals(t, true, map[string]string{
		"http: [{name: k, kubeconfig: /no/such/file, paths: [/apis]}]":         "open /no/such/file",
		"http: [{name: k, kubeconfig: {$secret: open/token}, paths: [/apis]}]": "path of a file",
	})
	wantRefusals(t, false, map[string]string{
		"http: [{name: k, kubeconfig: /no/such/file, paths: [/apis]}]": "only a manifest in the --plugins directory",
	})
}
