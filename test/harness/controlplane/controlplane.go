// Package controlplane runs a real etcd and kube-apiserver on loopback for tests, with RBAC on.
// There is no controller manager: nothing is garbage-collected, and a Deployment makes no pods.
package controlplane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Cluster is a running control plane, as its administrator sees it.
type Cluster struct {
	Config *rest.Config
	Client kubernetes.Interface
	// Kubeconfig is the path of a file that holds Config.
	Kubeconfig string

	env *envtest.Environment
	dir string
}

// Start runs a control plane that ends with the test.
func Start(tb testing.TB) *Cluster {
	tb.Helper()
	c, err := start()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(c.stop)
	return c
}

var shared struct {
	once    sync.Once
	cluster *Cluster
	err     error
}

// Shared returns the test package's one control plane, and starts it on first use. Tests keep apart
// through [Cluster.Namespace]. The package must end it:
//
//	func TestMain(m *testing.M) {
//		defer controlplane.StopShared()
//		m.Run()
//	}
func Shared(tb testing.TB) *Cluster {
	tb.Helper()
	shared.once.Do(func() { shared.cluster, shared.err = start() })
	if shared.err != nil {
		tb.Fatal(shared.err)
	}
	return shared.cluster
}

// StopShared ends the control plane of [Shared], if a test asked for it.
func StopShared() {
	if shared.cluster != nil {
		shared.cluster.stop()
	}
}

func start() (*Cluster, error) {
	env, err := newEnvironment()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "controlplane")
	if err != nil {
		return nil, err
	}
	c := &Cluster{env: env, dir: dir, Kubeconfig: filepath.Join(dir, "admin.kubeconfig")}
	if err := c.boot(); err != nil {
		c.stop()
		return nil, fmt.Errorf("starting the control plane: %w", err)
	}
	return c, nil
}

func newEnvironment() (*envtest.Environment, error) {
	etcd, etcdErr := findTool("etcd")
	apiServer, apiServerErr := findTool("kube-apiserver")
	if err := errors.Join(etcdErr, apiServerErr); err != nil {
		return nil, err
	}
	// Without a logger, envtest prints a stack trace to ask for one.
	log.SetLogger(logr.Discard())
	env := &envtest.Environment{
		// Whatever USE_EXISTING_CLUSTER says: these tests delete Nodes.
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 2 * time.Minute,
		// An API server waits a minute for open watches, and there is nothing to save.
		ControlPlaneStopTimeout: time.Second,
	}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: etcd}
	env.ControlPlane.GetAPIServer().Path = apiServer
	env.ControlPlane.GetAPIServer().Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		// Both wait for controllers that do not run here.
		Set("disable-admission-plugins", "ServiceAccount,TaintNodesByCondition")
	return env, nil
}

func (c *Cluster) boot() (err error) {
	if c.Config, err = c.env.Start(); err != nil {
		return err
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	return os.WriteFile(c.Kubeconfig, c.env.KubeConfig, 0o600)
}

func (c *Cluster) stop() {
	// The error says that a process outlasted the timeout and was killed, which is as good.
	_ = c.env.Stop()
	_ = os.RemoveAll(c.dir)
}

// StartScheduler runs kube-scheduler until the test ends. It listens on no port.
func (c *Cluster) StartScheduler(tb testing.TB) {
	tb.Helper()
	StartProcess(tb, exec.Command(Tool(tb, "kube-scheduler"),
		"--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0"))
}
