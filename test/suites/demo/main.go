// Command demo shows the real motley binary at work against a simulated cloud. `make demo` runs it from the checkout.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/internal/wasmbuild"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/project"
	"github.com/motley/motley/test/sim/hetznersim"
)

const (
	pool         = "workers"
	scanInterval = 100 * time.Millisecond
	patience     = 5 * time.Minute
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH_TO_MOTLEY")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

type demo struct {
	ctx     context.Context
	out     io.Writer
	binary  string
	plugins string
	cloud   *project.Project
	motley  *motleyproc.Process
	ca      *autoscaler.Client
	others  []autoscaler.Node
	chapter int
}

func run(binary string, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	d := &demo{ctx: ctx, out: out, binary: binary, cloud: project.Start(hetznersim.Options{}), others: []autoscaler.Node{
		{Name: "dedicated-1", ProviderID: "hrobot://321"},
		{Name: "fargate-1", ProviderID: "aws:///eu-west-1a/1a2b/fargate-ip-10-0-0-1"},
		{Name: "azure-1", ProviderID: "azure:///vm1"},
		{Name: "acme-1", ProviderID: "acme://1"},
		{Name: "acme-2", ProviderID: "acme://2"},
	}}
	defer d.cloud.Close()
	d.cloud.AddPoolServer(pool)
	if d.plugins, err = os.MkdirTemp("", "motley-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(d.plugins)
	state, err := os.MkdirTemp("", "motley-state-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(state)

	d.say("Motley and its WASM plugins are real. The clouds are simulated, on loopback, and this")
	d.say("program makes Cluster Autoscaler's gRPC calls. No account is used and nothing is billed.")
	d.say("\nStarting Motley. The first start compiles its plugins, which takes some seconds.")
	d.motley, err = motleyproc.Start(binary, d.cloud.Env, "--plugins", d.plugins, "--state-dir", state, "--nodes", "1:5:cx23:fsn1:"+pool, "--cache-dir", modules.CacheDir())
	if err != nil {
		return err
	}
	defer d.motley.Kill()
	if d.ca, err = autoscaler.Dial(d.motley.GRPC); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.ca.Close()) }()
	for _, chapter := range []func() error{d.routing, d.scaleUp, d.crash, d.swap, d.scaleDown, d.lie} {
		if err := chapter(); err != nil {
			return fmt.Errorf("%w\nMotley's log:\n%s", err, d.motley.Log())
		}
	}
	d.say("\nNext: docs/getting-started/install.md puts Motley in a cluster, and docs/getting-started/tutorial.md writes a plugin.")
	return nil
}

func (d *demo) routing() error {
	d.heading("Who owns each node")
	d.say("Each node goes to the first plugin that claims it. The rest are left alone.")
	d.say("A managed node is in a group that scales. Fixed and unmanaged nodes are never removed.")
	return errors.Join(d.awaitState("dedicated-1", "fixed"), d.awaitState("fargate-1", "fixed"), d.show("route"))
}

func (d *demo) scaleUp() error {
	d.heading("A scale-up")
	d.say("When pods are pending, Cluster Autoscaler makes this call for more machines.")
	return d.grow(2)
}

func (d *demo) crash() error {
	d.heading("A contained crash")
	d.say("A plugin for acme:// is dropped into the plugins folder. It panics on one of its nodes.")
	manifest := os.WriteFile(filepath.Join(d.plugins, "acme.yaml"), []byte(`config: {prefix: "acme://", panicOn: "2"}`), 0o600)
	if err := errors.Join(manifest, d.drop("acme", "./test/harness/fixtures/faulty"), d.awaitState("acme-2", "quarantined"), d.show("status")); err != nil {
		return err
	}
	d.say("That node is quarantined, and scaling goes on.")
	return d.grow(1)
}

func (d *demo) swap() error {
	d.heading("A live swap")
	d.say("A mended module replaces the file. Nothing restarts.")
	return errors.Join(d.drop("acme", "./examples/minimal"), d.awaitState("acme-2", "fixed"), d.show("route"))
}

func (d *demo) scaleDown() error {
	d.heading("A scale-down")
	d.say("Motley deletes only a group's own machines. The first call names a dedicated server, and is refused.")
	refusal := d.ca.Delete(d.ctx, pool, d.others[0])
	if refusal == nil {
		return errors.New("deleting a node that is not in the pool was accepted")
	}
	_, reason, _ := strings.Cut(refusal.Error(), "desc = ")
	d.say("NodeGroupDeleteNodes(%s, %s)\n  %s", pool, d.others[0].Name, reason)
	spare := d.cloud.Nodes()[1:]
	d.say("NodeGroupDeleteNodes(%s, the %d new nodes)", pool, len(spare))
	return errors.Join(d.ca.Delete(d.ctx, pool, spare...), d.awaitServers(1))
}

func (d *demo) grow(by int) error {
	size := len(d.cloud.Servers()) + by
	d.say("NodeGroupIncreaseSize(%s, +%d)", pool, by)
	if err := d.ca.Increase(d.ctx, pool, by); err != nil {
		return err
	}
	return d.awaitServers(size)
}

func (d *demo) awaitServers(count int) error {
	err := d.loopUntil(func(view autoscaler.View) bool {
		nodes := d.cloud.Nodes()
		return len(nodes) == count && view.Groups[pool].Target == count &&
			!slices.ContainsFunc(nodes, func(n autoscaler.Node) bool { return view.Nodes[n.Name].ID != pool })
	})
	d.say("The cloud now has:")
	for _, server := range d.cloud.Servers() {
		d.say("  %s  %s  %s", server.ProviderID(), server.Status, server.Name)
	}
	return err
}

func (d *demo) awaitState(node, state string) error {
	return d.loopUntil(func(autoscaler.View) bool {
		routes, _ := d.motley.Routes() // A dead Motley fails the next loop.
		return slices.ContainsFunc(routes, func(r motleyproc.Route) bool { return r.Name == node && r.State == state })
	})
}

func (d *demo) loopUntil(done func(autoscaler.View) bool) error {
	for ; ; time.Sleep(scanInterval) {
		view, err := d.ca.Loop(d.ctx, append(d.cloud.Nodes(), d.others...)...)
		if err != nil || done(view) {
			return err
		}
	}
}

func (d *demo) drop(name, pkg string) error {
	wasm, err := wasmbuild.Toolchain{Dir: modules.Root()}.Build(d.ctx, pkg)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(d.plugins, name+".wasm"), wasm, 0o600)
}

func (d *demo) show(command string) error {
	output, err := exec.CommandContext(d.ctx, d.binary, command, "--http", d.motley.HTTP).CombinedOutput()
	d.say("\n$ motley %s\n%s", command, output)
	return err
}

func (d *demo) heading(title string) {
	d.chapter++
	d.say("\n== %d. %s ==", d.chapter, title)
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }
