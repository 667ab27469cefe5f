package manifest

import "github.com/motley/motley/host/internal/egress"

type kubernetesCredential bool

func (kubernetesCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	if out.URL != nil || len(out.Paths) == 0 || out.Name == "" {
		r.problem(where, "a kubernetes grant takes a name and paths, and no url")
	}
	if !r.mayUseHostIdentity(where, "Kubernetes") {
		return false
	}
	if r.host.Cluster == nil {
		r.problem(where, "a kubernetes grant needs a cluster: pass --namespace or --kubeconfig")
		return false
	}
	out.Credential = egress.Kubernetes{Config: r.host.Cluster}
	return true
}

func (kubernetesCredential) describe() egress.Description {
	return egress.Description{Destination: "the API server", Credential: "Motley's own identity"}
}
