package authoring

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/motley/motley/examples/rest/fakecloud"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
)

const joinCommand = "kubeadm join 127.0.0.1:6443 --token abcdef.0123456789abcdef"

// The test plays Cluster Autoscaler, kubeadm and the kubelet. All else is real, but for the cloud.
func TestTutorial(t *testing.T) {
	t.Parallel()
	s, cluster := newShell(t), controlplane.Shared(t)
	cloud := &bootingCloud{t: t, cluster: cluster, api: fakecloud.NewInSteps()}
	api, namespace := serve(t, cloud), cluster.Namespace(t)
	motley := s.watch(namespace, "--allow-url", api)
	wait := s.startTutorial(api, namespace)

	// The tutorial waits for a Node, and deletes its pod once there is one.
	var pods []corev1.Pod
	for ; len(pods) == 0; time.Sleep(pollEvery) {
		wait(false)
		list, err := cluster.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		pods = list.Items
	}
	const group = "nimbus/small"
	ca := autoscaler.Connect(t, motley.GRPC)
	view, err := ca.Loop(t.Context())
	must(t, err)
	if g := view.Groups[group]; g.Max != 5 || !labels.SelectorFromSet(pods[0].Spec.NodeSelector).Matches(labels.Set(g.Template.Labels)) {
		t.Fatalf("no group fits the pod: %+v", view.Groups)
	}
	must(t, ca.Increase(t.Context(), group, 1))
	await(t, "the machine to boot", func() bool { return cloud.joined().Name != "" })
	printed{t, wait(true)}.has(`acme://7.*fixed`, "acme is accepted", `(?s)ok +scaling +deleted.*ok +scaling +deleted`,
		"ok +groups +the listing is valid", "nimbus is accepted", `\nsmall-[0-9a-f]{16} +nimbus://1\n`)

	node := cloud.joined()
	await(t, "the Node to be in its group", func() bool {
		view, err := ca.Loop(t.Context(), node)
		return err == nil && view.Nodes[node.Name].ID == group && !view.Pinned(node.Name)
	})
	cluster.Kubectl(t, "taint", "node", node.Name, "ToBeDeletedByClusterAutoscaler=1:NoSchedule")
	must(t, ca.Delete(t.Context(), group, node))
	want := []string{"POST /machines", "POST /machines/1/start", "POST /machines/1/stop", "DELETE /machines/1"}
	await(t, "the machine to be deleted", func() bool {
		_, err := ca.Loop(t.Context(), node)
		return err == nil && len(cloud.changed()) >= len(want)
	})
	if got := cloud.changed(); !slices.Equal(got, want) {
		t.Errorf("the cloud got %q, want %q", got, want)
	}
	if strings.Contains(motley.Log(), "0123456789abcdef") {
		t.Errorf("the join token is in the log:\n%s", motley.Log())
	}
}

// startTutorial runs the page's commands. The result fails the test if they have, and returns what they printed once they have ended.
func (s shell) startTutorial(api, namespace string) (wait func(block bool) string) {
	s.Helper()
	free := controlplane.FreeAddress(s)
	// The commands find the tests' compiled modules in the default cache, and Go still finds its own.
	goCache := strings.TrimSpace(s.run("go", "env", "GOCACHE").text)
	s.write("bin/kubeadm", "#!/bin/sh\necho '"+joinCommand+" '\n")
	s.run("sh", "-ec", `chmod +x bin/kubeadm && mkdir -p "$1" cache && ln -s "$1" cache/motley`, "-", modules.CacheDir())
	s.env = append(s.env, "XDG_CACHE_HOME="+s.dir+"/cache", "GOCACHE="+goCache, "NIMBUS_TOKEN=a-toy-token", "FAKECLOUD_URL=http://"+free,
		"PATH="+strings.Join([]string{s.dir + "/bin", filepath.Dir(s.motley), filepath.Dir(controlplane.Tool(s, "kubectl")), os.Getenv("PATH")}, ":"))
	local := strings.NewReplacer("https://api.nimbus.example/v1", api, "kube-system", namespace, "-o /tmp/fakecloud", "-o ./serve", "/tmp/fakecloud", "./serve -listen "+free)
	scaffold := strings.ReplaceAll(s.read(inCheckout("examples/rest/main.go")), "acme", "nimbus")

	cmd := s.command("sh", "-exc", local.Replace(s.script(s.read(inCheckout("docs/getting-started/tutorial.md")), scaffold)))
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	// A step that fails would leave the fake cloud running.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	must(s.T, cmd.Start())
	ended := make(chan struct{})
	var err error
	go func() {
		err = cmd.Wait()
		close(ended)
	}()
	s.Cleanup(func() {
		if s.Failed() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			<-ended
			s.Log(output.String())
		}
	})
	return func(block bool) string {
		if block {
			<-ended
		}
		select {
		case <-ended:
			must(s.T, err)
			return output.String()
		default:
			return ""
		}
	}
}

// bootingCloud registers a Node as a started machine's user data says. The first read of that machine does not find it yet.
type bootingCloud struct {
	t       *testing.T
	cluster *controlplane.Cluster
	api     http.Handler

	mu      sync.Mutex
	changes []string
	node    autoscaler.Node
	lagged  bool
}

var userData = regexp.MustCompile(`^#!/bin/sh\nset -eu\necho 'KUBELET_EXTRA_ARGS=--provider-id=(\S+) --node-labels=(\S+) --register-with-taints=' > /etc/default/kubelet\n` +
	regexp.QuoteMeta(joinCommand) + ` --node-name (\S+)\n$`)

func (c *bootingCloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.URL.Path == "/machines/1" && !c.lagged {
		c.lagged = true
		http.NotFound(w, r)
		return
	}
	if r.Method != http.MethodGet {
		c.changes = append(c.changes, r.Method+" "+r.URL.Path)
	}
	if strings.HasSuffix(r.URL.Path, "/start") {
		if err := c.bootLocked(r.Body); err != nil {
			c.t.Error(err)
		}
	}
	c.api.ServeHTTP(w, r)
}

func (c *bootingCloud) bootLocked(body io.Reader) error {
	var start struct{ UserData string }
	if err := json.NewDecoder(body).Decode(&start); err != nil {
		return err
	}
	match := userData.FindStringSubmatch(start.UserData)
	if match == nil {
		return errors.New("this user data would not join the machine:\n" + start.UserData)
	}
	nodeLabels, err := labels.ConvertSelectorToLabelsMap(match[2])
	if err != nil {
		return err
	}
	c.node = autoscaler.Node{Name: match[3], ProviderID: match[1], Labels: nodeLabels}
	nodes := c.cluster.Client.CoreV1().Nodes()
	c.t.Cleanup(func() { _ = nodes.Delete(context.Background(), match[3], metav1.DeleteOptions{}) })
	_, err = nodes.Create(c.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: c.node.Name, Labels: nodeLabels},
		Spec:       corev1.NodeSpec{ProviderID: c.node.ProviderID},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{})
	return err
}

func (c *bootingCloud) joined() autoscaler.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.node
}

func (c *bootingCloud) changed() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.changes)
}
