package manifest

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/motley/motley/host/internal/egress"
)

type kubernetesCredential struct {
	// kubeconfig is the path of a file. Where it is nil or unset, the grant leads to Motley's own cluster.
	kubeconfig *value
}

func (k kubernetesCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	if out.URL != nil || len(out.Paths) == 0 || out.Name == "" {
		r.problem(where, "a kubernetes grant takes a name and paths, and no url")
	}
	if !r.mayUseHostIdentity(where, "Kubernetes") {
		return false
	}
	cluster := r.host.Cluster
	if path := k.path(r, where+".kubeconfig"); path != "" {
		var err error
		cluster, err = r.readKubeconfig(path)
		if err != nil {
			r.problem(where+".kubeconfig", "%s, from %s: %w", path, k.kubeconfig.describe(), err)
			return false
		}
	}
	if cluster == nil {
		r.problem(where, "a kubernetes grant needs a cluster: pass --namespace or --kubeconfig")
		return false
	}
	out.Credential = egress.Kubernetes{Config: cluster}
	return true
}

func (k kubernetesCredential) path(r *resolver, where string) string {
	if k.kubeconfig == nil {
		return ""
	}
	f := r.lookUp(where, k.kubeconfig)
	switch {
	case f.sensitive:
		// A kubeconfig can name files and commands, so it must be a file of the operator's.
		r.problem(where, "it is the path of a file, as text, $flag or $env; mount a Secret to use its kubeconfig")
		return ""
	case len(f.list) > 1:
		r.problem(where, "the flag has %d values, and a grant takes one", len(f.list))
		return ""
	case len(f.list) == 1:
		return strings.TrimSpace(f.list[0])
	}
	return strings.TrimSpace(f.text)
}

// readKubeconfig avoids client-go's usual loader, which takes an empty file to mean the pod's own cluster.
func (r *resolver) readKubeconfig(path string) (*rest.Config, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	r.inputs = append(r.inputs, text) // The identity is part of the transport, so a new one takes a reload.
	file, err := clientcmd.LoadFromFile(path)
	if err == nil {
		err = clientcmd.ResolveLocalPaths(file)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("it has no current-context that names a cluster")
	}
	return config, err
}

func (k kubernetesCredential) describe() egress.Description {
	if k.kubeconfig != nil {
		return egress.Description{Destination: "the API server", Credential: "the kubeconfig from " + k.kubeconfig.describe() + ", or else Motley's own identity"}
	}
	return egress.Description{Destination: "the API server", Credential: "Motley's own identity"}
}
