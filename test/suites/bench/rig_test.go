// Package bench measures the real binary, each figure beside what it is compared with in the same run. It needs Linux.
package bench

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/motley/motley/internal/externalgrpcpb"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/project"
	"github.com/motley/motley/test/harness/tinywasm"
	"github.com/motley/motley/test/sim/hetznersim"
)

const (
	pools = 10
	// idleServerEnv makes the test binary serve as the baseline, on the listener that it inherits.
	idleServerEnv = "MOTLEY_BENCH_IDLE_SERVER"
)

func TestMain(m *testing.M) {
	if os.Getenv(idleServerEnv) == "" {
		m.Run()
		return
	}
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err == nil {
		server := grpc.NewServer()
		pb.RegisterCloudProviderServer(server, idleServer{})
		err = server.Serve(listener)
	}
	panic(err)
}

// idleServer is a default grpc-go server that does nothing.
type idleServer struct {
	pb.UnimplementedCloudProviderServer
}

func (idleServer) Refresh(context.Context, *pb.Empty) (*pb.Empty, error) { return &pb.Empty{}, nil }
func (idleServer) NodeGroups(context.Context, *pb.Empty) (*pb.GroupList, error) {
	return &pb.GroupList{}, nil
}
func (idleServer) NodeGroupForNode(context.Context, *pb.NodeRequest) (*pb.GroupOfNode, error) {
	return &pb.GroupOfNode{}, nil
}
func (idleServer) NodeGroupTargetSize(context.Context, *pb.GroupRequest) (*pb.TargetSize, error) {
	return &pb.TargetSize{}, nil
}
func (idleServer) NodeGroupGetOptions(context.Context, *pb.OptionsRequest) (*pb.OptionsReply, error) {
	return &pb.OptionsReply{}, nil
}

func must(b *testing.B, errs ...error) {
	b.Helper()
	if err := errors.Join(errs...); err != nil {
		b.Fatal(err)
	}
}

func startIdleServer(b *testing.B) *autoscaler.Client {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(b, err)
	file, err := listener.File()
	must(b, err)
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), idleServerEnv+"=1"), []*os.File{file}
	controlplane.StartProcess(b, cmd)
	must(b, file.Close(), listener.Close())
	return autoscaler.Connect(b, listener.Addr().String())
}

// cluster is half Hetzner servers in ten pools, and half nodes in no group: Karpenter's, dedicated ones and Azure's.
type cluster struct {
	*project.Project
	b                *testing.B
	managed, outside []autoscaler.Node
	plugins          string
}

// newCluster returns one whose cloud never changes.
func newCluster(b *testing.B, nodes int) *cluster {
	return newClusterIn(b, project.Start(hetznersim.Options{RateLimit: 1 << 30}, hetznersim.Replay), nodes)
}

func newClusterIn(b *testing.B, cloud *project.Project, nodes int) *cluster {
	c := &cluster{Project: cloud, b: b, plugins: b.TempDir()}
	b.Cleanup(c.Close)
	for i := range nodes / 2 {
		server := c.AddPoolServer(fmt.Sprint("pool", i%pools))
		other := project.Node(server)
		other.Name = fmt.Sprint("other-", i)
		other.ProviderID = fmt.Sprintf([]string{"aws:///eu-west-1a/i-%017x", "aws:///eu-west-1b/i-%017x", "hrobot://%d", "azure:///vm%d"}[i%4], i)
		c.managed, c.outside = append(c.managed, project.Node(server)), append(c.outside, other)
	}
	return c
}

func (c *cluster) startMotley(flags ...string) (*motleyproc.Process, *autoscaler.Client) {
	return c.connect(motleyproc.Start(modules.Binary(c.b), c.Env, c.withPools(flags)...))
}

// startCapped gives Motley a memory limit, which the kernel also enforces.
func (c *cluster) startCapped(mib int, flags ...string) (*motleyproc.Process, *autoscaler.Client) {
	return c.connect(motleyproc.StartCapped(mib, modules.Binary(c.b), c.Env, c.withPools(flags)...))
}

func (c *cluster) withPools(flags []string) []string {
	flags = append([]string{"--plugins", c.plugins, "--cache-dir", modules.CacheDir()}, flags...)
	for i := range pools {
		flags = append(flags, fmt.Sprint("--nodes=0:100000:cx23:fsn1:pool", i))
	}
	return flags
}

func (c *cluster) connect(motley *motleyproc.Process, err error) (*motleyproc.Process, *autoscaler.Client) {
	must(c.b, err)
	c.b.Cleanup(motley.Kill)
	return motley, autoscaler.Connect(c.b, motley.GRPC)
}

// startRouted starts Motley cold and in a cluster, where it also watches ConfigMaps and publishes its status, and has it route every node.
func (c *cluster) startRouted(api *controlplane.Cluster, flags ...string) (*motleyproc.Process, *autoscaler.Client) {
	motley, ca := c.startMotley(append(flags, "--cache-dir", c.b.TempDir(), "--kubeconfig", api.Kubeconfig, "--namespace", api.Namespace(c.b))...)
	await(c.b, "Hetzner", func() bool { return pluginStatus(c.b, motley, "hetzner").State == "active" })
	c.routeAll(motley, ca)
	return motley, ca
}

// put replaces a file of the --plugins folder in one step.
func (c *cluster) put(name string, data []byte) {
	hidden := filepath.Join(c.plugins, "."+name)
	must(c.b, os.WriteFile(hidden, data, 0o600), os.Rename(hidden, filepath.Join(c.plugins, name)))
}

// loop makes the calls that stock Cluster Autoscaler 1.36 makes in a loop with nothing pending, and times them:
// for a managed node one NodeGroupForNode and four GetOptions, for any other seven NodeGroupForNode.
func (c *cluster) loop(ca *autoscaler.Client) time.Duration {
	ctx, started := context.Background(), time.Now()
	check := func(_ any, err error) {
		if err != nil {
			c.b.Fatal(err)
		}
	}
	check(ca.RPC.Refresh(ctx, &pb.Empty{}))
	check(ca.RPC.NodeGroups(ctx, &pb.Empty{}))
	for i := range 3 * pools {
		check(ca.RPC.NodeGroupTargetSize(ctx, &pb.GroupRequest{Id: fmt.Sprint("pool", i%pools)}))
	}
	minutes := durationpb.New(10 * time.Minute)
	defaults := &pb.Options{UtilizationThreshold: 0.5, GpuUtilizationThreshold: 0.5, NewUnneededTime: minutes, NewUnreadyTime: minutes, NewProvisionTime: minutes}
	for pass := range 7 {
		for i, n := range c.managed {
			if pass == 0 {
				check(ca.GroupOf(ctx, n))
			} else if pass <= 4 {
				check(ca.RPC.NodeGroupGetOptions(ctx, &pb.OptionsRequest{Id: n.Labels["hcloud/node-group"], Defaults: defaults}))
			}
			if i < len(c.outside) {
				check(ca.GroupOf(ctx, c.outside[i]))
			}
		}
	}
	return time.Since(started)
}

// routeAll loops until every node has had its turn to be claimed.
func (c *cluster) routeAll(motley *motleyproc.Process, ca *autoscaler.Client) {
	c.repeatUntilRouted(motley, func() { c.loop(ca) })
}

// askOnce asks about each node once, which takes a sixth of a loop's calls.
func (c *cluster) askOnce(ca *autoscaler.Client) {
	_, err := ca.Loop(c.b.Context(), slices.Concat(c.managed, c.outside)...)
	must(c.b, err)
}

func (c *cluster) repeatUntilRouted(motley *motleyproc.Process, ask func()) {
	await(c.b, "every node to be claimed", func() bool {
		ask()
		return allClaimed(c.b, motley)
	})
	if status, err := motley.Status(); err != nil || status.Nodes.Managed != len(c.managed) {
		c.b.Fatalf("%+v, %v", status, err)
	}
}

func allClaimed(b *testing.B, motley *motleyproc.Process) bool {
	routes, err := motley.Routes()
	must(b, err)
	return !slices.ContainsFunc(routes, func(r motleyproc.Route) bool { return strings.Contains(r.Reason, "not been asked") })
}

func await(b *testing.B, what string, done func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatal("gave up waiting for " + what)
		}
	}
}

var padding atomic.Int32

// distinct returns a module that differs from every other of this run, and so has to be compiled.
func distinct(wasm []byte) []byte { return tinywasm.Padded(wasm, int(padding.Add(1))) }

func pluginStatus(b *testing.B, motley *motleyproc.Process, name string) motleyproc.Plugin {
	status, err := motley.Status()
	must(b, err)
	for _, p := range status.Plugins {
		if p.Name == name {
			return p
		}
	}
	return motleyproc.Plugin{}
}

func metric(b *testing.B, motley *motleyproc.Process, series string) float64 {
	value, err := motley.Metric(series)
	must(b, err)
	return value
}

func cpuSeconds(b *testing.B, motley *motleyproc.Process) float64 {
	spent, err := motley.CPU()
	must(b, err)
	return spent.Seconds()
}

func awaitQuiet(b *testing.B, motley *motleyproc.Process) {
	await(b, "Motley to be idle", func() bool {
		before := cpuSeconds(b, motley)
		time.Sleep(time.Second)
		return cpuSeconds(b, motley)-before < 0.1
	})
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
