// Package project serves a simulated Hetzner project to the real binary, for the demo, benchmarks and soak tests.
package project

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/hetznersim"
)

const token = "the-simulated-projects-token"

// Project is a simulator that listens on loopback.
type Project struct {
	*hetznersim.Cloud
	// Env points the bundled hetzner plugin at it.
	Env []string
	// Close stops listening.
	Close func()
}

// Start returns a project without servers, behind the middleware.
func Start(options hetznersim.Options, middleware ...func(http.Handler) http.Handler) *Project {
	options.Token = token
	cloud := hetznersim.New(options)
	var handler http.Handler = cloud
	for _, wrap := range middleware {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	return &Project{Cloud: cloud, Close: server.Close, Env: []string{
		"HCLOUD_ENDPOINT=" + server.URL + "/v1", "HCLOUD_TOKEN=" + token,
		"HCLOUD_IMAGE=ubuntu-24.04", "HCLOUD_CLOUD_INIT=" + base64.StdEncoding.EncodeToString([]byte("#cloud-config")),
	}}
}

// Node is the Node as which an x86 server in fsn1 joins, labelled as its kubelet and cloud controller would.
func Node(s hetznersim.Server) autoscaler.Node {
	return autoscaler.Node{
		Name: s.Name, ProviderID: s.ProviderID(),
		Labels: map[string]string{
			"kubernetes.io/hostname": s.Name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "hcloud/node-group": s.Pool(),
			"node.kubernetes.io/instance-type": s.Type, "beta.kubernetes.io/instance-type": s.Type,
			"topology.kubernetes.io/region": s.Location, "topology.kubernetes.io/zone": s.Location + "-dc14",
			"csi.hetzner.cloud/location": s.Location, "instance.hetzner.cloud/provided-by": "cloud",
		},
		Annotations: map[string]string{"node.alpha.kubernetes.io/ttl": "0", "volumes.kubernetes.io/controller-managed-attach-detach": "true"},
	}
}

// Nodes returns the Nodes of the running servers.
func (p *Project) Nodes() []autoscaler.Node {
	var nodes []autoscaler.Node
	for _, s := range p.Servers() {
		if s.Status == "running" {
			nodes = append(nodes, Node(s))
		}
	}
	return nodes
}
