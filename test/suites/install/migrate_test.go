package install_test

import (
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/hetznersim"
)

const motleyImage = "example.com/motley:0.2.0"

// inTree is a namespace in which a tool has deployed the in-tree provider, and its operator's shell.
type inTree struct {
	install.SetUp
	*install.Shell
	t       *testing.T
	cluster *controlplane.Cluster
	cloud   *hetznersim.Cloud
}

func newInTree(t *testing.T, tool string, change ...func(*install.SetUp)) *inTree {
	t.Helper()
	c := &inTree{t: t, cluster: controlplane.Shared(t), cloud: hetznersim.New(hetznersim.Options{Token: install.HetznerToken})}
	api := httptest.NewServer(c.cloud)
	t.Cleanup(api.Close)
	c.cloud.AddNetwork("demo", "10.0.0.0/24")
	c.cloud.AddFirewall("demo")
	c.SetUp = install.SetUp{
		Tool: tool, Namespace: c.cluster.Namespace(t), Endpoint: api.URL + "/v1",
		Pools: []string{"0:10:CPX32:FSN1:workers"}, Network: "demo", Firewall: "demo",
	}
	for _, apply := range change {
		apply(&c.SetUp)
	}
	c.Shell = install.NewShell(t, c.cluster.Kubeconfig)
	c.generate()
	return c
}

func (c *inTree) generate(values ...string) { c.SetUp.Run(c.t, c.cluster, values...) }

// sh runs a command line, in which NS stands for the namespace's flag. Nothing that it prints may be a secret.
func (c *inTree) sh(line string) string {
	c.t.Helper()
	output := c.Shell.Run(strings.ReplaceAll(line, "NS", "-n "+c.Namespace))
	c.expectNoSecret(output)
	return output
}

// refused returns what a command line that must exit 1 prints.
func (c *inTree) refused(line string) string {
	c.t.Helper()
	stdout, stderr, code := c.Try(strings.ReplaceAll(line, "NS", "-n "+c.Namespace))
	if code != 1 {
		c.t.Errorf("%s exited with %d, want 1", line, code)
	}
	c.expectNoSecret(stdout + stderr)
	return stdout + stderr
}

func (c *inTree) expectNoSecret(output string) {
	c.t.Helper()
	for _, secret := range []string{install.HetznerToken, install.JoinToken, base64.StdEncoding.EncodeToString([]byte(c.ClusterConfig()))[:40]} {
		if strings.Contains(output, secret) {
			c.t.Errorf("the output has the secret %s", secret)
		}
	}
}

func (c *inTree) template() corev1.PodTemplateSpec {
	c.t.Helper()
	d, err := c.cluster.Client.AppsV1().Deployments(c.Namespace).Get(c.t.Context(), c.Deployment(), metav1.GetOptions{})
	must(c.t, err)
	return d.Spec.Template
}

// expectBack fails the test unless the pod is what the tool alone would make of its settings now.
func (c *inTree) expectBack() {
	c.t.Helper()
	got := c.template()
	if c.Tool == install.OfficialChart {
		c.sh("helm uninstall cluster-autoscaler NS")
	} else {
		must(c.t, c.cluster.Client.AppsV1().Deployments(c.Namespace).Delete(c.t.Context(), c.Deployment(), metav1.DeleteOptions{}))
	}
	c.generate()
	if diff := cmp.Diff(c.template(), got, cmpopts.EquateEmpty()); diff != "" {
		c.t.Errorf("the way back left (-the tool's +ours):\n%s", diff)
	}
}

// expectToScale runs a pod of the Deployment, and grows a pool through the address that its Cluster Autoscaler would call.
func (c *inTree) expectToScale(deployment, container, pool string) hetznersim.Server {
	c.t.Helper()
	pod := install.NewPod(c.t, c.cluster, c.Namespace, deployment)
	motley := pod.StartMotley("--cache-dir=" + modules.CacheDir())
	defer motley.Kill()
	args, _ := pod.Container(container)
	if provider := lastFlag(args, "--cloud-provider"); provider != "externalgrpc" {
		c.t.Fatalf("Cluster Autoscaler runs the provider %s", provider)
	}
	var config struct{ Address string }
	must(c.t, yaml.Unmarshal([]byte(read(c.t, lastFlag(args, "--cloud-config"))), &config))
	client, before := autoscaler.Connect(c.t, config.Address), len(c.cloud.Servers())
	_, err := client.Loop(c.t.Context())
	must(c.t, err)
	eventually(c.t, "the pool takes an order", func() bool {
		view, err := client.Loop(c.t.Context())
		must(c.t, err)
		if _, listed := view.Groups[pool]; !listed {
			c.t.Fatalf("there is no group %s among %v", pool, view.Groups)
		}
		return client.Increase(c.t.Context(), pool, 1) == nil
	})
	eventually(c.t, "the server is made", func() bool { return len(c.cloud.Servers()) > before })
	server := c.cloud.Servers()[before]
	if server.Pool() != pool || !strings.Contains(server.UserData, install.JoinToken) || len(server.Networks) != 1 {
		c.t.Errorf("the new server is %+v", server)
	}
	if log := motley.Log(); strings.Contains(log, "forbidden") || strings.Contains(log, "settings differ") {
		c.t.Error("Motley lacks a right or a setting")
	}
	c.expectNoSecret(motley.Log())
	return server
}

func lastFlag(args []string, name string) (value string) {
	for _, arg := range args {
		if given, found := strings.CutPrefix(arg, name+"="); found {
			value = given
		}
	}
	return value
}

// suggested returns the command in a script's comments that has this text.
func suggested(t *testing.T, script, text string) string {
	t.Helper()
	match := regexp.MustCompile(`(?m)^#   (.*` + regexp.QuoteMeta(text) + `.*)$`).FindStringSubmatch(script)
	if match == nil {
		t.Fatalf("no command with %q is suggested", text)
	}
	return match[1]
}

func expectText(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("the output lacks %s", pattern)
		}
	}
}

func TestEachSetUpMigratesInThreeCommandsAndBack(t *testing.T) {
	for tool, wayBack := range map[string]string{
		install.HetznerK3s: "--undo", install.KubeHetzner: "kubectl patch", install.HcloudK8s: "kubectl patch", install.OfficialChart: "--undo",
	} {
		t.Run(tool, func(t *testing.T) {
			c := newInTree(t, tool)
			expectText(t, c.sh("motley plan NS"), "which (the )?"+strings.ReplaceAll(tool, "official-", "official ")+" wrote", `workers +hetzner +0 +0 +10 +ok`, `No problems`)
			c.sh("motley migrate NS --image " + motleyImage + " > migrate.sh")
			c.sh("sh migrate.sh")
			script := read(t, c.Dir, "migrate.sh")
			c.expectNoSecret(script)

			// The tool's next run adds a pool and changes a variable.
			c.Pools = append(c.Pools, "0:3:cx23:nbg1:added")
			firewall := c.cloud.AddFirewall("other")
			c.Firewall = fmt.Sprint(firewall)
			c.generate()
			if server := c.expectToScale(c.Deployment(), c.Container(), "added"); !slices.Equal(server.Firewalls, []int64{firewall}) {
				t.Errorf("the server has the firewalls %v, want %d", server.Firewalls, firewall)
			}

			c.sh(suggested(t, script, wayBack))
			c.expectBack()
		})
	}
}

func TestSidecarReportsAFlagThatLosesAndNeedsItsPod(t *testing.T) {
	c := newInTree(t, install.HetznerK3s, func(s *install.SetUp) { s.Flags = []string{"--skip-nodes-with-local-storage=false"} })
	expectText(t, c.sh("motley migrate NS -o json"), `"image": "motley:\S+"`)
	expectText(t, c.sh("motley migrate NS | sh"), `Note: .* pass --image`, `cluster-autoscaler patched`)
	motley := install.NewPod(t, c.cluster, c.Namespace, c.Deployment()).StartMotley("--cache-dir="+modules.CacheDir(), "--nodes=0:2:cpx32:fsn1:workers")
	status, err := motley.Get("/status")
	must(t, err)
	expectText(t, string(status), `"maxSize":2,`, `--nodes=0:10:CPX32:FSN1:workers loses`)
	expectText(t, motley.Log(), `--skip-nodes-with-local-storage=false`)

	expectText(t, c.refused("MOTLEY_POD_NAME=gone motley serve NS --follow cluster-autoscaler --listen 127.0.0.1:0 --http 127.0.0.1:0"), `--follow: pods "gone" not found`)
}
