package install

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/test/harness/controlplane"
)

// Pod prepares one replica of a Deployment as a kubelet would, for processes that have no container:
// volumes become temporary directories, the pod's ports become free ones on loopback, and the
// ServiceAccount comes as --kubeconfig.
type Pod struct {
	tb         testing.TB
	cluster    *controlplane.Cluster
	namespace  string
	Spec       corev1.PodSpec
	kubeconfig string
	// name is set once the Pod is on the API server.
	name      string
	addresses map[string]string
	volumes   map[string]string
}

// NewPod prepares a replica of a Deployment that is on the API server.
func NewPod(tb testing.TB, cluster *controlplane.Cluster, namespace, deployment string) *Pod {
	tb.Helper()
	d, err := cluster.Client.AppsV1().Deployments(namespace).Get(tb.Context(), deployment, metav1.GetOptions{})
	if err != nil {
		tb.Fatal(err)
	}
	p := &Pod{
		tb: tb, cluster: cluster, namespace: namespace, Spec: d.Spec.Template.Spec,
		addresses: map[string]string{}, volumes: map[string]string{},
	}
	p.kubeconfig = cluster.ServiceAccountKubeconfig(tb, namespace, p.Spec.ServiceAccountName)
	for _, volume := range p.Spec.Volumes {
		p.volumes[volume.Name] = shortTempDir(tb)
	}
	for _, volume := range p.Spec.Volumes {
		p.fill(volume)
	}
	return p
}

// shortTempDir leaves the test's name out, since a socket's whole path may have only about 100 bytes.
func shortTempDir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "volume")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			tb.Error(err)
		}
	})
	return dir
}

// Address returns the loopback address that stands for one of the pod's ports.
func (p *Pod) Address(port string) string {
	if p.addresses[port] == "" {
		p.addresses[port] = controlplane.FreeAddress(p.tb)
	}
	return p.addresses[port]
}

// Probe returns a function that tries an HTTP probe once.
func (p *Pod) Probe(probe *corev1.Probe) func() bool {
	url := "http://" + p.Address(probe.HTTPGet.Port.String()) + probe.HTTPGet.Path
	return func() bool {
		reply, err := http.Get(url)
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		return reply.StatusCode == http.StatusOK
	}
}

// Container returns a container's arguments, without the program, and its environment.
func (p *Pod) Container(name string) (args, env []string) {
	p.tb.Helper()
	c := p.ContainerSpec(name)
	paths := p.paths(c, "=", "unix://")
	for _, arg := range slices.Concat(c.Command[min(1, len(c.Command)):], c.Args) {
		args = append(args, paths.Replace(p.localize(arg)))
	}
	for _, source := range c.EnvFrom {
		for key, value := range p.secret(source.SecretRef.Name) {
			env = append(env, source.Prefix+key+"="+string(value))
		}
	}
	for _, variable := range c.Env {
		if from := variable.ValueFrom; from != nil && from.ResourceFieldRef != nil {
			limits := p.ContainerSpec(from.ResourceFieldRef.ContainerName).Resources.Limits
			limit := limits[corev1.ResourceName(strings.TrimPrefix(from.ResourceFieldRef.Resource, "limits."))]
			variable.Value = strconv.FormatInt(limit.Value(), 10)
		} else if from != nil {
			variable.Value = p.resolve(from)
		}
		env = append(env, paths.Replace(variable.Name+"="+variable.Value))
	}
	return append(args, "--kubeconfig="+p.kubeconfig), append(env, "AWS_EC2_METADATA_DISABLED=true")
}

// ContainerSpec returns a container, or an init container, as the Deployment has it.
func (p *Pod) ContainerSpec(name string) corev1.Container {
	p.tb.Helper()
	containers := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 {
		p.tb.Fatalf("the pod has no container %s", name)
	}
	return containers[i]
}

// paths replaces a container's mount paths with their directories, where they follow one of the prefixes.
func (p *Pod) paths(c corev1.Container, prefixes ...string) *strings.Replacer {
	var pairs []string
	for _, mount := range c.VolumeMounts {
		for _, prefix := range prefixes {
			pairs = append(pairs, prefix+mount.MountPath, prefix+p.volumes[mount.Name])
		}
	}
	return strings.NewReplacer(pairs...)
}

// localizeFile gives a file of a volume the ports and sockets that the containers which mount it would find.
func (p *Pod) localizeFile(volume, content string) string {
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		if slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume }) {
			content = p.paths(c, "unix://").Replace(content)
		}
	}
	return p.localize(content)
}

var podAddress = regexp.MustCompile(`(127\.0\.0\.1)?:808[567]\b`)

func (p *Pod) localize(text string) string {
	return podAddress.ReplaceAllStringFunc(text, func(address string) string {
		_, port, _ := strings.Cut(address, ":")
		return p.Address(port)
	})
}
