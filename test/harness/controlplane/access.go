package controlplane

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Namespace creates a namespace that no other test uses, and returns its name.
func (c *Cluster) Namespace(tb testing.TB) string {
	tb.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	namespace, err := c.Client.CoreV1().Namespaces().Create(tb.Context(), namespace, metav1.CreateOptions{})
	if err != nil {
		tb.Fatal(err)
	}
	return namespace.Name
}

// ServiceAccountKubeconfig returns the path of a kubeconfig file that holds a real token of an existing ServiceAccount.
func (c *Cluster) ServiceAccountKubeconfig(tb testing.TB, namespace, name string) string {
	tb.Helper()
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).
		CreateToken(tb.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		tb.Fatal(err)
	}
	path := filepath.Join(tb.TempDir(), "kubeconfig")
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: name, Namespace: namespace}},
		CurrentContext: "test",
	}, path)
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Kubectl runs kubectl as the administrator and returns what it printed. The test fails if kubectl does.
func (c *Cluster) Kubectl(tb testing.TB, args ...string) string {
	tb.Helper()
	return Output(tb, c.kubectl(tb, args...))
}

// Apply applies YAML documents server-side, refusing unknown fields. Objects that name no namespace go to namespace.
func (c *Cluster) Apply(tb testing.TB, namespace, documents string) {
	tb.Helper()
	cmd := c.kubectl(tb, "--namespace", namespace, "apply", "--server-side", "--validate=strict", "--filename", "-")
	cmd.Stdin = strings.NewReader(documents)
	Output(tb, cmd)
}

func (c *Cluster) kubectl(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	global := []string{"--kubeconfig", c.Kubeconfig, "--cache-dir", filepath.Join(c.dir, "kubectl")}
	return exec.Command(Tool(tb, "kubectl"), append(global, args...)...)
}
