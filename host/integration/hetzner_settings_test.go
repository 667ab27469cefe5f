package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/hetznersim"
)

// awaitMax loops until a reload has given a group that maximum.
func (r *hetznerRig) awaitMax(group string, size int) {
	r.tb.Helper()
	r.Await(fmt.Sprint(group, " to have the maximum ", size), func() bool { return r.Loop().Groups[group].Max == size })
}

// newest makes a server in a group, and returns it.
func (r *hetznerRig) newest(group string) hetznersim.Server {
	r.tb.Helper()
	r.increase(group, 1)
	r.Loop()
	servers := r.cloud.Servers()
	return servers[len(servers)-1]
}

func TestHetznerLargeConfigFileLoadsAndReloads(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{})
	file, userData := filepath.Join(t.TempDir(), "cluster-config"), strings.Repeat("H4sI", 22<<8)
	var entries []string
	for i := range 30 {
		r.options.Server.Nodes = append(r.options.Server.Nodes, fmt.Sprint("0:3:CX23:FSN1:Pool_", i))
		entries = append(entries, fmt.Sprintf(`"Pool_%d": {"cloudInit": "%s"}`, i, userData))
	}
	save := func(image string) {
		must(t, os.WriteFile(file, []byte("\uFEFF{\r\n"+`"imagesForArch": {"amd64": "`+image+`"}, "nodeConfigs": {`+strings.Join(entries, ",\r\n")+"}}\r\n"), 0o600))
	}
	save("debian-12")
	r.options.Env["HCLOUD_CLUSTER_CONFIG_FILE"], r.options.Env["HCLOUD_CLOUD_INIT"] = file, ""
	s := r.start().newest("Pool_29")
	if s.UserData != userData || s.Pool() != "Pool_29" {
		t.Errorf("server %s of pool %s has %d bytes of user data", s.Name, s.Pool(), len(s.UserData))
	}

	save("ubuntu-24.04")
	r.Await("the server to be outdated", func() bool {
		r.Loop()
		_, outdated := r.Problem("outdated", s.Name)
		return outdated
	})
	if told := r.Log() + r.Get("/status"); strings.Contains(told, "H4sIH4sI") || strings.Contains(told, hetznerRigToken) {
		t.Error("the log or status holds a secret")
	}
}

func TestHetznerTemplatesTellTheTruth(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:3:cx23:fsn1:small", "0:3:cx33:fsn1:large", "0:3:cx23:fsn1:broken")
	r.setNodeConfigs(`"small": {"cloudInit": "join", "reserved": {"memory": "600Mi"}, "labels": {"tier": "batch"}},
		"large": {"cloudInit": "join", "reserved": {"memory": "600Mi"}, "options": {"scaleDownUnneededTime": "50m"}}`)
	node := hetznerRigNode(r.cloud.AddPoolServer("small"))
	groups := r.start().Loop().Groups
	pod := resource.MustParse("3686Mi")
	if small, large := groups["small"].Template.Status.Allocatable, groups["large"].Template.Status.Allocatable; small.Memory().Cmp(pod) >= 0 || large.Memory().Cmp(pod) < 0 {
		t.Errorf("a pod of 3.6 Gi must fit only the second of %v and %v", small, large)
	}
	if template := groups["small"].Template; template.Labels[corev1.LabelHostname] == "" || template.Status.Allocatable.StorageEphemeral().IsZero() {
		t.Errorf("template: %+v", template)
	}
	if groups["broken"].Max != 0 {
		t.Errorf("the pool without settings can grow: %+v", groups["broken"])
	}
	r.WantProblem("broken", "nodeConfigs has no entry")

	node.Labels = groups["small"].Template.Labels
	delete(node.Labels, "tier")
	r.Loop(node)
	r.Loop(node)
	r.WantProblem("tier=batch", node.Name)
}

func TestHetznerMigratedPoolIsNotWarnedOfLabels(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:3:cx23:fsn1:a")
	node := hetznerRigNode(r.cloud.AddPoolServer("a"))
	node.Labels = r.start().Loop().Groups["a"].Template.Labels
	delete(node.Labels, "hcloud/node-group")
	delete(node.Labels, corev1.LabelTopologyZone)
	r.Loop(node)
	if problem, found := r.Problem("promises"); found || r.Look(node).Nodes[node.Name].ID != "a" {
		t.Errorf("the node is in no pool, or status says %+v", problem)
	}
	delete(node.Labels, corev1.LabelTopologyRegion)
	r.Loop(node)
	r.WantProblem("promises topology.kubernetes.io/region=fsn1, which")
}

func TestHetznerDeprecatedImageIsReportedAndStillUsed(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:3:cx23:fsn1:a")
	image := r.cloud.AddImage(hetznersim.Image{Name: "old", RetiredAfter: r.options.Clock.Now().AddDate(0, 1, 0)})
	r.options.Env["HCLOUD_IMAGE"] = "old"
	r.start().WantProblem(`image "old" is deprecated`)
	if s := r.newest("a"); s.Image != image {
		t.Errorf("the server has the image %d, want %d", s.Image, image)
	}
}

func TestHetznerTwoProjectsShareOneModule(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:3:cx23:fsn1:workers")
	second := hetznersim.New(hetznersim.Options{Token: "second", Now: r.options.Clock.Now, FirstID: 7001})
	r.options.Env["SECOND_TOKEN"] = "second"
	r.options.Files = map[string][]byte{"lab.yaml": fmt.Appendf(nil, `
module: hetzner
config:
  pools:
    workers: {maxSize: 3, serverType: cax11, location: hel1, image: debian-12, cloudInit: lab, network: %d}
http:
  - {name: api, url: %q, methods: [GET, POST, DELETE], bearer: {$env: SECOND_TOKEN}}
`, second.AddNetwork("lab"), hetznerEndpoint(t, second))}
	r.start()
	r.increase("lab/workers", 1)
	here, there := hetznerRigNode(r.newest("workers")), hetznerRigNode(second.Servers()[0])
	r.LoopUntil("each node in its project's pool", 2, func(v autoscaler.View) bool {
		return v.Nodes[here.Name].ID == "workers" && v.Nodes[there.Name].ID == "lab/workers" && !v.Pinned(there.Name)
	}, here, there)
	must(t, r.CA.Delete(t.Context(), "lab/workers", there))
	r.Settle()
	if len(r.cloud.Servers()) != 1 || len(second.Servers()) != 0 {
		t.Errorf("the projects have %+v and %+v", r.cloud.Servers(), second.Servers())
	}
}

func TestHetznerDocumentedManifestTakesCloudInitFromASecret(t *testing.T) {
	t.Parallel()
	r, cluster := newHetznerRig(t, hetznersim.Options{}), controlplane.Shared(t)
	endpoint, namespace := r.options.Env["HCLOUD_ENDPOINT"], cluster.Namespace(t)
	secrets := cluster.Client.CoreV1().Secrets(namespace)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "hcloud", Annotations: map[string]string{"motley/plugins": "hetzner", "motley/urls": endpoint, "motley/readable-keys": "cloudInit"}},
		StringData: map[string]string{"token": hetznerRigToken, "cloudInit": "#cloud-config\nfirst\n"},
	}
	_, err := secrets.Create(t.Context(), secret, metav1.CreateOptions{})
	must(t, err)
	page, err := os.ReadFile(filepath.Join(modules.Root(), "docs", "guides", "clouds", "hetzner.md"))
	must(t, err)
	manifest := strings.ReplaceAll(string(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]), "https://api.hetzner.cloud/v1", endpoint)
	r.options.Env, r.options.Files = nil, map[string][]byte{"hetzner.yaml": []byte(manifest)}
	r.options.Server.Cluster, r.options.Server.Namespace = cluster.Config, namespace
	networks := map[string]int64{"workers": r.cloud.AddNetwork("cluster"), "batch": r.cloud.AddNetwork("batch")}
	r.start()
	for pool, network := range networks {
		if s := r.newest(pool); s.UserData != "#cloud-config\nfirst\n" || s.Networks[0].Network != network {
			t.Errorf("pool %s made %+v", pool, s)
		}
	}

	r.Write("hetzner.yaml", []byte(strings.Replace(manifest, "maxSize: 10", "maxSize: 1000", 1)))
	r.awaitMax("workers", 1000)
	secret.StringData["cloudInit"] = "second"
	_, err = secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
	must(t, err)
	r.Await("a server with the new cloud-init", func() bool { return r.newest("workers").UserData == "second" })
}
