// Package externalgrpc serves a provider to Cluster Autoscaler (CA), old and new releases alike.
package externalgrpc

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/text"
	pb "github.com/motley/motley/internal/externalgrpcpb"
	"github.com/motley/motley/sdk/abi"
)

// CA's classes of instance error.
const (
	classOutOfResources = 1
	classOther          = 99
)

// Error messages must not take a list of instances past the 4 MiB that CA accepts.
const (
	longestMessage     = 500
	instancesExplained = 200
)

type service struct {
	pb.UnimplementedCloudProviderServer
	provider *provider.Provider
	codec    *nodeCodec
}

func rpcError(err error) error {
	var unknown inventory.UnknownGroupError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, provider.ErrNotReady):
		return status.Error(codes.Unavailable, err.Error())
	case errors.Is(err, provider.ErrNoTemplate):
		return status.Error(codes.Unimplemented, err.Error())
	case errors.As(err, &unknown):
		return status.Error(codes.NotFound, err.Error())
	default:
		return status.Error(codes.FailedPrecondition, text.Line(err.Error(), 4*longestMessage))
	}
}

func fromNode(n *pb.Node) abi.Node {
	return abi.Node{ProviderID: n.GetProviderId(), Name: n.GetName(), Labels: n.GetLabels(), Annotations: n.GetAnnotations()}
}

func toGroup(g inventory.Bounds) *pb.Group {
	return &pb.Group{Id: g.ID, MinSize: int32(g.MinSize), MaxSize: int32(g.MaxSize), Debug: g.ID}
}

func (s *service) Refresh(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	s.codec.nextLoop()
	return &pb.Empty{}, rpcError(connectionOf(ctx).Refresh(ctx))
}

// Cleanup leaves everything running: it is CA that stops, and it may start again.
func (s *service) Cleanup(context.Context, *pb.Empty) (*pb.Empty, error) {
	return &pb.Empty{}, nil
}

func (s *service) NodeGroups(context.Context, *pb.Empty) (*pb.GroupList, error) {
	list := &pb.GroupList{}
	for _, g := range s.provider.NodeGroups() {
		list.Groups = append(list.Groups, toGroup(g))
	}
	return list, nil
}

// noGroup is present but empty, which every release reads as "none".
var noGroup = &pb.GroupOfNode{Group: &pb.Group{}}

func (s *service) NodeGroupForNode(ctx context.Context, req *pb.NodeRequest) (*pb.GroupOfNode, error) {
	g, ok := s.provider.NodeGroupForNode(ctx, fromNode(req.GetNode()))
	if !ok {
		return noGroup, nil
	}
	return &pb.GroupOfNode{Group: toGroup(g)}, nil
}

func (s *service) GPULabel(context.Context, *pb.Empty) (*pb.Label, error) {
	label, err := s.provider.GPULabel()
	return &pb.Label{Label: label}, rpcError(err)
}

// GetAvailableGPUTypes names none: CA uses them only to label its metrics.
func (s *service) GetAvailableGPUTypes(context.Context, *pb.Empty) (*pb.GPUTypes, error) {
	return &pb.GPUTypes{}, nil
}

type pricePeriod interface {
	GetOldStart() *timestamppb.Timestamp
	GetOldEnd() *timestamppb.Timestamp
	GetNewStart() *timestamppb.Timestamp
	GetNewEnd() *timestamppb.Timestamp
}

func period(req pricePeriod) time.Duration {
	start, end := req.GetNewStart(), req.GetNewEnd()
	if start == nil || end == nil {
		start, end = req.GetOldStart(), req.GetOldEnd()
	}
	return max(end.AsTime().Sub(start.AsTime()), 0)
}

func (s *service) PricingNodePrice(_ context.Context, req *pb.NodePriceRequest) (*pb.Price, error) {
	return &pb.Price{Price: s.provider.NodePrice(fromNode(req.GetNode()), period(req))}, nil
}

func (s *service) PricingPodPrice(_ context.Context, req *pb.PodPriceRequest) (*pb.Price, error) {
	encoded := req.GetNewPod()
	if len(encoded) == 0 {
		encoded = req.GetOldPod()
	}
	var pod corev1.Pod
	if err := pod.Unmarshal(encoded); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "decoding the pod: %v", err)
	}
	return &pb.Price{Price: provider.PodPrice(&pod, period(req))}, nil
}

func (s *service) NodeGroupTargetSize(_ context.Context, req *pb.GroupRequest) (*pb.TargetSize, error) {
	size, err := s.provider.TargetSize(req.GetId())
	return &pb.TargetSize{Size: int32(size)}, rpcError(err)
}

func (s *service) NodeGroupIncreaseSize(ctx context.Context, req *pb.ResizeRequest) (*pb.Empty, error) {
	return &pb.Empty{}, rpcError(connectionOf(ctx).IncreaseSize(req.GetId(), int(req.GetDelta())))
}

func (s *service) NodeGroupDecreaseTargetSize(_ context.Context, req *pb.ResizeRequest) (*pb.Empty, error) {
	return &pb.Empty{}, rpcError(s.provider.DecreaseTargetSize(req.GetId(), int(req.GetDelta())))
}

func (s *service) NodeGroupDeleteNodes(ctx context.Context, req *pb.DeleteRequest) (*pb.Empty, error) {
	nodes := make([]abi.Node, len(req.GetNodes()))
	for i, n := range req.GetNodes() {
		nodes[i] = fromNode(n)
	}
	return &pb.Empty{}, rpcError(connectionOf(ctx).DeleteNodes(ctx, req.GetId(), nodes))
}

var states = map[abi.State]pb.InstanceState{
	abi.Running:  pb.InstanceState_RUNNING,
	abi.Creating: pb.InstanceState_CREATING,
	abi.Deleting: pb.InstanceState_DELETING,
}

func (s *service) NodeGroupNodes(_ context.Context, req *pb.GroupRequest) (*pb.InstanceList, error) {
	instances, err := s.provider.Instances(req.GetId())
	list := &pb.InstanceList{Instances: make([]*pb.Instance, len(instances))}
	failed := 0
	for i, in := range instances {
		state := &pb.InstanceStatus{State: states[in.State]}
		if in.Error != nil {
			// The code becomes a label of CA's metrics, so it is one of the few kinds.
			state.Error = &pb.InstanceError{Code: string(in.Error.Kind), Class: classOther}
			if in.Error.Kind == abi.SoldOut || in.Error.Kind == abi.OverQuota {
				state.Error.Class = classOutOfResources
			}
			failed++
			if failed <= instancesExplained {
				state.Error.Message = text.Line(in.Error.Message, longestMessage)
			}
		}
		list.Instances[i] = &pb.Instance{Id: in.ID, Status: state}
	}
	return list, rpcError(err)
}

func (s *service) NodeGroupTemplateNodeInfo(_ context.Context, req *pb.GroupRequest) (*pb.Template, error) {
	node, err := s.provider.TemplateNode(req.GetId())
	if err != nil {
		return nil, rpcError(err)
	}
	encoded, err := node.Marshal()
	return &pb.Template{OldNode: encoded, NewNode: encoded}, rpcError(err)
}

var (
	noOptions    = &pb.OptionsReply{}
	errNoOptions = status.Error(codes.Unimplemented, "")
)

func (s *service) NodeGroupGetOptions(ctx context.Context, req *pb.OptionsRequest) (*pb.OptionsReply, error) {
	oldForm, newForm := req.GetDefaults().GetOldProvisionTime(), req.GetDefaults().GetNewProvisionTime()
	overrides, err := s.provider.Options(req.GetId(), provider.Defaults{ProvisionTime: duration(oldForm, newForm, 0), OldForm: oldForm != nil && newForm == nil})
	switch {
	case err != nil:
		return nil, rpcError(err)
	case overrides != nil:
		return &pb.OptionsReply{Options: mergeOptions(req.GetDefaults(), overrides)}, nil
	case newForm != nil && localAddress(ctx).Network() == "unix":
		// CA asks four times a node in every loop, and answers any reply that has a body with a ping. This one has none.
		// It means "keep your defaults" to every caller only from 1.35 on, and clients over TCP may count on the empty reply.
		return nil, errNoOptions
	default:
		return noOptions, nil
	}
}
