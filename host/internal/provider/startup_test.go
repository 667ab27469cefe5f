package provider

import (
	"errors"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

// startTuned starts with one old Node in a group that has options, on a cloud whose GPU label is "gpu".
func (r *rig) startTuned() (*cloud, abi.Node) {
	c := newCloud("c", pool("w", 0, 5))
	c.group("w").Options = &abi.Options{ScaleDownUnneededTime: "1h", MaxNodeProvisionTime: "30m"}
	c.group("w").Template.Taints = []abi.Taint{{Key: "batch", Effect: "NoSchedule"}}
	r.install(withGPULabel(c, "gpu"))
	old := c.add("w").node()
	r.start(nil, old)
	r.loopFor(time.Minute)
	return c, old
}

func withGPULabel(c *cloud, label string) backend.Revision {
	rev := c.revision()
	rev.GPULabel = label
	return rev
}

func (r *rig) hearsOptions(defaults Defaults, want bool) {
	r.t.Helper()
	options, err := r.Options("w", defaults)
	r.must(err)
	equal(r, "CA hears the options", options != nil, want)
}

func (r *rig) joinUnready(n abi.Node) {
	r.join(n)
	r.api.edit(n.Name, func(object *guard.Node) { object.Ready = false })
	r.loop()
}

func TestOptionsAreWithheldWhileANodeBoots(t *testing.T) {
	for name, boot := range map[string]func(*guard.Node){
		"not Ready":                      func(n *guard.Node) { n.Ready = false },
		"a startup taint":                func(n *guard.Node) { n.Startup.Held = true },
		"a taint that a flag could name": func(n *guard.Node) { n.Startup.OtherTaints = "batch cilium" },
		"no GPUs yet":                    func(n *guard.Node) { n.Startup.HasGPUs = false },
	} {
		inCluster(t, name, func(r *rig) {
			c, old := r.startTuned()
			r.hears(old, bounds("w", 0, 5))
			n := labelled(r.order(c).node(), "gpu", "t4")
			r.hearsOptions(Defaults{}, true)
			r.hears(old, bounds("w", 5, 5))

			started := func(object *guard.Node) {
				object.Ready, object.Startup = true, guard.Startup{HasGPUs: true, OtherTaints: "batch"}
			}
			r.join(n)
			r.api.edit(n.Name, started)
			r.api.edit(n.Name, boot)
			r.loopFor(5 * time.Minute)
			r.hearsOptions(Defaults{}, false)
			r.hears(old, bounds("w", 5, 5))
			r.hasGroups(bounds("w", 0, 5))
			r.reports("w", "options are suspended")

			r.api.edit(n.Name, started)
			r.loopFor(2 * scanInterval)
			r.hearsOptions(Defaults{}, false)
			r.loop()
			r.hearsOptions(Defaults{}, true)
			r.hears(old, bounds("w", 0, 5))
		})
	}

	inCluster(t, "any taint, in a group without a template", func(r *rig) {
		c := newCloud("c", &abi.Group{Name: "w", MaxSize: 5, Options: &abi.Options{ScaleDownUnneededTime: "1h"}})
		r.start([]*cloud{c}, c.add("w").node())
		n := r.order(c).node()
		r.join(n)
		r.api.edit(n.Name, func(object *guard.Node) { object.Startup.OtherTaints = "cilium" })
		r.loopFor(5 * time.Minute)
		r.hearsOptions(Defaults{}, false)
	})

	inCluster(t, "a Node that never starts holds them for the provision time", func(r *rig) {
		c, _ := r.startTuned()
		r.joinUnready(r.order(c).node())
		r.loopFor(29 * time.Minute)
		r.hearsOptions(Defaults{}, false)
		r.loopFor(2 * time.Minute)
		r.hearsOptions(Defaults{}, true)
	})

	inCluster(t, "a release before 1.35 always hears them", func(r *rig) {
		c, old := r.startTuned()
		r.joinUnready(r.order(c).node())
		r.hearsOptions(Defaults{OldForm: true}, true)
		r.hears(old, bounds("w", 0, 5))
	})

	inCluster(t, "a machine keeps the group's own provision time meanwhile", func(r *rig) {
		c, _ := r.startTuned()
		quick, slow := r.order(c), r.order(c)
		r.joinUnready(quick.node())
		r.loopFor(16 * time.Minute)
		r.refuses(r.delete("w", fake(slow.ID)), "provision time has not ended")
		r.loopFor(15 * time.Minute)
		r.must(r.delete("w", fake(slow.ID)))
		equal(r, "deleted", len(c.deleted), 1)
	})

	inBubble(t, "without an API server, a Node that Motley sees arrive is taken to boot", func(r *rig) {
		c, _ := r.startTuned()
		r.hearsOptions(Defaults{}, true)
		r.join(r.order(c).node())
		r.loop()
		r.hearsOptions(Defaults{}, false)
		r.loopFor(31 * time.Minute)
		r.hearsOptions(Defaults{}, true)
	})
}

func gpuPool() *abi.Group {
	g := pool("w", 0, 5)
	g.Template.Capacity["nvidia.com/gpu"] = "1"
	return g
}

func (r *rig) tellsGPULabel(want string) {
	r.t.Helper()
	label, err := r.GPULabel()
	r.must(err)
	equal(r, "the GPU label", label, want)
}

func TestGPULabel(t *testing.T) {
	inCluster(t, "it is that of the cloud in use, and unknown before the plugins have loaded", func(r *rig) {
		r.install(withGPULabel(newCloud("a"), "a/gpu"))
		r.install(withGPULabel(newCloud("b", gpuPool()), "b/gpu"))
		_, err := r.GPULabel()
		equal(r, "the error", err, ErrNotReady)
		r.start(nil)
		r.tellsGPULabel("b/gpu")
		equal(r, "a problem", r.hasProblem("GPU"), false)
	})

	inCluster(t, "a configured cloud counts while it is down", func(r *rig) {
		c := newCloud("a", pool("w", 0, 5))
		c.failing("groups", abi.Transient)
		rev := withGPULabel(c, "a/gpu")
		rev.Configured = true
		r.install(rev)
		r.start(nil)
		r.tellsGPULabel("a/gpu")
	})

	inCluster(t, "of two clouds, the one with GPUs wins, with a warning", func(r *rig) {
		r.install(withGPULabel(newCloud("a", pool("plain", 0, 5)), "a/gpu"))
		r.install(withGPULabel(newCloud("b", gpuPool()), "b/gpu"))
		r.start(nil)
		r.tellsGPULabel("b/gpu")
		r.reports(string(diagnose.Warning), "ambiguous", "a/gpu and b/gpu", "--gpu-label")
	})

	inCluster(t, "the flag wins, and Nodes without its label are reported", func(r *rig) {
		r.config.GPULabel = "own"
		r.restart()
		c := newCloud("b", gpuPool())
		r.install(withGPULabel(newCloud("a", pool("plain", 0, 5)), "a/gpu"))
		r.install(withGPULabel(c, "b/gpu"))
		r.start(nil, labelled(c.add("w").node(), "b/gpu", "t4"))
		r.tellsGPULabel("own")
		r.reports("w", "lack the label own")
		equal(r, "ambiguous", r.hasProblem("ambiguous"), false)
	})

	inCluster(t, "a cloud that comes after CA has asked needs a restart of CA", func(r *rig) {
		r.start(nil)
		r.tellsGPULabel("")
		r.install(withGPULabel(newCloud("b", gpuPool()), "b/gpu"))
		r.loop()
		r.reports("w", "Restart Cluster Autoscaler")
		r.tellsGPULabel("b/gpu")
		equal(r, "a problem", r.hasProblem("GPU"), false)
	})

	inCluster(t, "a GPU group on a cloud without a label is reported", func(r *rig) {
		r.start([]*cloud{newCloud("b", gpuPool())})
		r.reports("w", "no GPU label is set")
	})

	inCluster(t, "so is a Node in no group whose GPUs CA waits for", func(r *rig) {
		r.install(withGPULabel(newCloud("b", pool("w", 0, 5)), "b/gpu"))
		r.start(nil, labelled(abi.Node{Name: "metal"}, "b/gpu", "t4"))
		r.loopFor(3 * time.Minute)
		r.reports("metal", "scales nothing")
	})
}

func TestAGroupWithoutATemplate(t *testing.T) {
	start := func(r *rig) *cloud {
		c := newCloud("c", pool("w", 0, 5))
		c.group("w").Template = nil
		r.start([]*cloud{c}, c.add("w").node())
		return c
	}

	inCluster(t, "gets a copy of a Ready Node, and keeps it while the API server is away", func(r *rig) {
		c := start(r)
		r.api.edit("c-w-1", func(object *guard.Node) { object.Ready = false })
		r.join(c.add("w").node())
		r.loopFor(3 * time.Minute)
		r.api.with(func() { r.api.away = true })
		r.loopFor(2 * time.Minute)
		template, err := r.TemplateNode("w")
		r.must(err)
		equal(r, "the copy", template.Labels["copy-of"], "c-w-2")
	})

	inBubble(t, "leaves the copying to CA without an API server, unless that would stop it", func(r *rig) {
		start(r)
		_, err := r.TemplateNode("w")
		equal(r, "no template", errors.Is(err, ErrNoTemplate), true)
		r.hearsOptions(Defaults{OldForm: true}, false)
		_, err = r.TemplateNode("w")
		r.must(err)
	})
}
