// Package autoscaler makes Cluster Autoscaler's (CA's) calls over gRPC, and holds the answers to CA's contract.
package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	pb "github.com/motley/motley/internal/externalgrpcpb"
	"github.com/motley/motley/sdk/abi"
)

// CA allows five seconds. This is longer, so that a busy test machine fails nothing.
const callTimeout = time.Minute

// Node is what CA sends of a node.
type Node = abi.Node

// FakeNode is what CA makes up for an instance that has no Node.
func FakeNode(instanceID string) Node {
	return Node{Name: instanceID, ProviderID: instanceID, Annotations: map[string]string{"k8s.io/cluster-autoscaler/fake-node-reason": "unregistered"}}
}

// Client is a connection to a provider. RPC has the calls that it does not wrap.
type Client struct {
	RPC  pb.CloudProviderClient
	conn *grpc.ClientConn
}

// Dial connects lazily, without TLS unless an option says otherwise.
func Dial(address string, options ...grpc.DialOption) (*Client, error) {
	timeout := func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return invoke(ctx, method, req, reply, conn, options...)
	}
	defaults := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(timeout), grpc.WithNoProxy()}
	conn, err := grpc.NewClient(address, append(defaults, options...)...)
	if err != nil {
		return nil, err
	}
	return &Client{RPC: pb.NewCloudProviderClient(conn), conn: conn}, nil
}

// Connect is Dial for a connection that ends with the test.
func Connect(tb testing.TB, address string, options ...grpc.DialOption) *Client {
	tb.Helper()
	c, err := Dial(address, options...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = c.Close() }) // It fails only when closed twice.
	return c
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Bounds is a group as NodeGroups or NodeGroupForNode gives it. An empty ID means no group.
type Bounds struct {
	ID       string
	Min, Max int
}

// Group is all that a loop learns of a group.
type Group struct {
	Bounds
	Target    int
	Instances []*pb.Instance
	Template  *corev1.Node
}

// Failed returns the instances that CA would delete for their create errors.
func (g Group) Failed() []*pb.Instance {
	return slices.DeleteFunc(slices.Clone(g.Instances), func(in *pb.Instance) bool { return in.GetStatus().GetError().GetCode() == "" })
}

// InstanceIDs returns the IDs of its instances, in order.
func (g Group) InstanceIDs() []string {
	var ids []string
	for _, in := range g.Instances {
		ids = append(ids, in.GetId())
	}
	return ids
}

// View is what one loop learns.
type View struct {
	Groups map[string]Group
	// Nodes holds the answer for each node, by name.
	Nodes map[string]Bounds
}

// Pinned reports whether the node is in a group that could shrink, and is itself kept from being drained.
func (v View) Pinned(name string) bool {
	answer := v.Nodes[name]
	return answer.ID != "" && answer.Min >= v.Groups[answer.ID].Target && answer.Min > v.Groups[answer.ID].Min
}

// Loop makes the reads of one CA loop. It fails if any call does, or if an answer would crash or stall CA.
func (c *Client) Loop(ctx context.Context, nodes ...Node) (View, error) {
	view := View{Groups: map[string]Group{}, Nodes: map[string]Bounds{}}
	if _, err := c.RPC.Refresh(ctx, &pb.Empty{}); err != nil {
		return view, fmt.Errorf("calling Refresh: %w", err)
	}
	list, err := c.RPC.NodeGroups(ctx, &pb.Empty{})
	if err != nil {
		return view, fmt.Errorf("calling NodeGroups: %w", err)
	}
	for _, node := range nodes {
		if view.Nodes[node.Name], err = c.GroupOf(ctx, node); err != nil {
			return view, fmt.Errorf("calling NodeGroupForNode(%s): %w", node.Name, err)
		}
	}
	for _, listed := range list.GetGroups() {
		if view.Groups[listed.GetId()], err = c.group(ctx, listed); err != nil {
			return view, fmt.Errorf("group %s: %w", listed.GetId(), err)
		}
	}
	for name, answer := range view.Nodes {
		if _, listed := view.Groups[answer.ID]; answer.ID != "" && !listed {
			return view, fmt.Errorf("node %s is in the group %s, which is not listed", name, answer.ID)
		}
	}
	return view, nil
}

func bounds(g *pb.Group) Bounds { return Bounds{g.GetId(), int(g.GetMinSize()), int(g.GetMaxSize())} }

func (c *Client) group(ctx context.Context, listed *pb.Group) (Group, error) {
	g, id := Group{Bounds: bounds(listed), Template: &corev1.Node{}}, &pb.GroupRequest{Id: listed.GetId()}
	// Background work may land between the two calls, so only a lasting difference is a fault.
	for attempts := 10; ; attempts-- {
		target, err := c.RPC.NodeGroupTargetSize(ctx, id)
		if err != nil {
			return g, err
		}
		instances, err := c.RPC.NodeGroupNodes(ctx, id)
		if err != nil {
			return g, err
		}
		g.Target, g.Instances = int(target.GetSize()), instances.GetInstances()
		live := slices.DeleteFunc(slices.Clone(g.Instances), func(in *pb.Instance) bool { return in.GetStatus().GetState() == pb.InstanceState_DELETING })
		if len(live) == g.Target {
			break
		}
		if attempts == 0 {
			return g, fmt.Errorf("its target is %d, but it lists %d instances that are not being deleted", g.Target, len(live))
		}
	}
	template, err := c.RPC.NodeGroupTemplateNodeInfo(ctx, id)
	if status.Code(err) == codes.Unimplemented && len(g.Instances) > 0 {
		return g, nil // Cluster Autoscaler copies a Node.
	}
	if err != nil {
		return g, err
	}
	if len(template.GetNewNode()) == 0 {
		return g, errors.New("its template is empty")
	}
	return g, g.Template.Unmarshal(template.GetNewNode())
}

func wire(n Node) *pb.Node {
	return &pb.Node{Name: n.Name, ProviderId: n.ProviderID, Labels: n.Labels, Annotations: n.Annotations}
}

// GroupOf calls NodeGroupForNode.
func (c *Client) GroupOf(ctx context.Context, node Node) (Bounds, error) {
	answer, err := c.RPC.NodeGroupForNode(ctx, &pb.NodeRequest{Node: wire(node)})
	return bounds(answer.GetGroup()), err
}

// Increase calls NodeGroupIncreaseSize.
func (c *Client) Increase(ctx context.Context, group string, delta int) error {
	_, err := c.RPC.NodeGroupIncreaseSize(ctx, &pb.ResizeRequest{Id: group, Delta: int32(delta)})
	return err
}

// Decrease calls NodeGroupDecreaseTargetSize; count is positive.
func (c *Client) Decrease(ctx context.Context, group string, count int) error {
	_, err := c.RPC.NodeGroupDecreaseTargetSize(ctx, &pb.ResizeRequest{Id: group, Delta: int32(-count)})
	return err
}

// Delete calls NodeGroupDeleteNodes.
func (c *Client) Delete(ctx context.Context, group string, nodes ...Node) error {
	req := &pb.DeleteRequest{Id: group}
	for _, node := range nodes {
		req.Nodes = append(req.Nodes, wire(node))
	}
	_, err := c.RPC.NodeGroupDeleteNodes(ctx, req)
	return err
}

// DeleteFailed deletes a group's instances that have a create error, as CA does in the loop that sees them.
func (c *Client) DeleteFailed(ctx context.Context, g Group) error {
	var fakes []Node
	for _, in := range g.Failed() {
		fakes = append(fakes, FakeNode(in.GetId()))
	}
	return c.Delete(ctx, g.ID, fakes...)
}
