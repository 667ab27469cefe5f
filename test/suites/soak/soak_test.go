//go:build soak

// Package soak runs the real binary under churn for ten minutes. It needs Linux.
package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/project"
	"github.com/motley/motley/test/sim/hetznersim"
)

const (
	// The first phase kills Motley again and again. The second lets one process live, to see whether it levels off.
	killingPhase = 4 * time.Minute
	livingPhase  = 6 * time.Minute
	scanInterval = 100 * time.Millisecond
	// bystanders is how many servers the project starts with, none of them in this cluster's pools.
	bystanders = 2
)

// Servers of the second pool take three requests to make, so a kill can leave them half made.
const manifest = `
groupPrefix: ""
order: 40
listEvery: 2s
config:
  defaults: {image: ubuntu-24.04, cloudInit: join, serverType: cx23, location: fsn1, maxSize: 30}
  pools:
    plain: {}
    subnet: {network: net, subnetIPRange: 10.0.1.0/24}
http:
  - {name: api, url: {$env: HCLOUD_ENDPOINT}, methods: [GET, POST, DELETE], bearer: {$env: HCLOUD_TOKEN}}
`

var pools = []string{"plain", "subnet"}

type soak struct {
	*testing.T
	random  *rand.Rand
	cloud   *project.Project
	plugins string
	state   string
	motley  *motleyproc.Process
	ca      *autoscaler.Client

	known     map[string]hetznersim.Server // every server seen, by provider ID
	mayDelete map[string]bool
	ordered   int
	kills     int
	strangers []autoscaler.Node
}

func TestSoak(t *testing.T) {
	s := &soak{
		T: t, random: rand.New(rand.NewPCG(7, 7)), plugins: t.TempDir(), state: t.TempDir(), known: map[string]hetznersim.Server{}, mayDelete: map[string]bool{},
		cloud: project.Start(hetznersim.Options{RateLimit: 1 << 30, CreateTime: 300 * time.Millisecond, ActionTime: 100 * time.Millisecond}),
	}
	defer s.cloud.Close()
	s.cloud.AddNetwork("net", "10.0.0.0/24", "10.0.1.0/24")
	s.cloud.AddServer(hetznersim.Server{Name: "control-plane"})
	s.cloud.AddServer(hetznersim.Server{Name: "another-clusters", Labels: map[string]string{"hcloud/node-group": "plain", "motley/cluster": "other"}})
	s.must(os.WriteFile(filepath.Join(s.plugins, "hetzner.yaml"), []byte(manifest), 0o600))
	s.start()
	defer func() { s.motley.Kill() }()

	for started := time.Now(); time.Since(started) < killingPhase; {
		s.churn(true)
	}
	var samples []sample
	for started := time.Now(); time.Since(started) < livingPhase; {
		s.churn(false)
		samples = append(samples, s.sample())
	}
	s.settle()
	s.checkLevel(samples)
	t.Logf("%d kills, %d servers made of %d asked for, %d deleted", s.kills, len(s.known)-bystanders, s.ordered, len(s.known)-len(s.cloud.Servers()))
	if s.kills < 20 || len(s.known) < 100 {
		t.Error("too little happened to prove anything")
	}
}

func (s *soak) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func (s *soak) start() {
	var err error
	s.motley, err = motleyproc.Start(modules.Binary(s), s.cloud.Env, "--plugins", s.plugins, "--state-dir", s.state, "--cluster-name=soak", "--cache-dir", modules.CacheDir())
	s.must(err)
	s.ca, err = autoscaler.Dial(s.motley.GRPC)
	s.must(err)
}

// loop is one of CA's, followed by a look at the cloud's books.
func (s *soak) loop() autoscaler.View {
	time.Sleep(scanInterval)
	// Nodes of other clouds come and go, so that the claiming guests have work too.
	s.strangers = append(s.strangers[max(len(s.strangers)-50, 0):], autoscaler.Node{
		Name: fmt.Sprint("stranger-", s.random.Uint64()), ProviderID: fmt.Sprintf("aws:///z/i-%016x", s.random.Uint64()),
	})
	view, err := s.ca.Loop(s.Context(), append(s.nodes(), s.strangers...)...)
	s.must(err)
	for _, g := range view.Groups {
		for _, failed := range g.Failed() {
			s.mayDelete[failed.GetId()] = true
		}
		// It refuses a server that has joined meanwhile.
		_ = s.ca.DeleteFailed(s.Context(), g)
	}

	exists := map[string]bool{}
	for _, server := range s.cloud.Servers() {
		s.known[server.ProviderID()], exists[server.ProviderID()] = server, true
	}
	for id, server := range s.known {
		if !exists[id] && !s.mayDelete[id] {
			s.Fatalf("%s was deleted unasked", server.Name)
		}
	}
	if made := len(s.known) - bystanders; made > s.ordered {
		s.Fatalf("%d servers were made, and only %d asked for", made, s.ordered)
	}
	return view
}

func (s *soak) nodes() []autoscaler.Node {
	return slices.DeleteFunc(s.cloud.Nodes(), func(n autoscaler.Node) bool { return n.Name == "another-clusters" })
}

// churn grows or shrinks a pool. With kill, Motley dies while one of the requests for that is in the cloud.
func (s *soak) churn(kill bool) {
	view, pool := s.loop(), pools[s.random.IntN(len(pools))]
	members := slices.DeleteFunc(s.nodes(), func(n autoscaler.Node) bool { return view.Nodes[n.Name].ID != pool })
	grow := view.Groups[pool].Target+4 <= view.Groups[pool].Max && (len(members) == 0 || s.random.IntN(2) == 0)
	if !grow && len(members) == 0 {
		return
	}
	routes := []string{"DELETE /servers/{id}"}
	if grow {
		routes = []string{"POST /servers", "POST /servers", "POST /servers/{id}/actions/attach_to_network", "POST /servers/{id}/actions/poweron"}
	}
	fault, motley := hetznersim.Fault{Route: routes[s.random.IntN(len(routes))], Times: 1}, s.motley
	switch roll := s.random.IntN(10); {
	case kill && roll < 5:
		fault.Before = motley.Kill
	case roll == 8:
		fault.LoseReply = true
	case roll == 9:
		fault.Status = 500
	}
	remove := s.cloud.Inject(fault)

	var err error
	if count := 1 + s.random.IntN(4); grow {
		s.ordered += count
		err = s.ca.Increase(s.Context(), pool, count)
	} else {
		doomed := members[:min(count, len(members))]
		for _, n := range doomed {
			s.mayDelete[n.ProviderID] = true
		}
		err = s.ca.Delete(s.Context(), pool, doomed...)
	}
	if fault.Before != nil {
		for waited := time.Duration(0); waited < 3*time.Second && !motley.Exited(); waited += scanInterval {
			time.Sleep(scanInterval)
		}
		// The fault may be about to strike, so it is the end of this process either way.
		motley.Kill()
		s.kills++
		s.must(s.ca.Close())
		s.start()
	} else {
		s.must(err)
		s.loop()
	}
	remove()
}

// settle expects every server of the pools to be running and listed, and nothing else to be listed.
func (s *soak) settle() {
	var listed, running []string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		view := s.loop()
		listed, running = slices.Concat(view.Groups["plain"].InstanceIDs(), view.Groups["subnet"].InstanceIDs()), nil
		for _, server := range s.cloud.Servers()[bystanders:] {
			id := server.ProviderID()
			if server.Status != "running" || (server.Pool() == "subnet" && len(server.Networks) != 1) {
				id += " (half made)"
			}
			running = append(running, id)
		}
		slices.Sort(listed)
		if slices.Sort(running); slices.Equal(listed, running) {
			return
		}
	}
	s.Errorf("Motley lists %q\nthe cloud has %q", listed, running)
}

type sample map[string]float64

func (s *soak) sample() sample {
	resident, _, err := s.motley.MemoryMiB()
	goroutines, goroutinesErr := s.motley.Metric("go_goroutines")
	s.must(err, goroutinesErr)
	taken := sample{"resident MiB": resident, "goroutines": goroutines}
	for _, plugin := range []string{"hetzner", "aws-passthrough"} {
		bytes, err := s.motley.Metric(fmt.Sprintf("motley_plugin_largest_instance_bytes{plugin=%q}", plugin))
		s.must(err)
		taken["largest "+plugin+" guest MiB"] = bytes / (1 << 20)
	}
	return taken
}

// checkLevel compares the medians of the second and the last third.
func (s *soak) checkLevel(samples []sample) {
	median := func(part []sample, name string) float64 {
		var values []float64
		for _, taken := range part {
			values = append(values, taken[name])
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	third := len(samples) / 3
	for name := range samples[0] {
		before, after := median(samples[third:2*third], name), median(samples[2*third:], name)
		if s.Logf("%s: %.1f, then %.1f", name, before, after); before == 0 || after > before*1.15 {
			s.Errorf("%s does not level off", name)
		}
	}
	if log := s.motley.Log(); strings.Contains(log, "crashed") {
		s.Errorf("a plugin crashed:\n%s", log)
	}
}
