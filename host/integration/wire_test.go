package integration

import (
	"bytes"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/host/internal/hosttest"
)

// These tests write and read the wire by field number, so that a slip in Motley's own .proto cannot hide.

type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return v.([]byte), nil }
func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*message) = bytes.Clone(data)
	return nil
}

type message []byte

func field[T ~string | ~[]byte](number protowire.Number, value T) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), []byte(value))
}

func intField(number protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(value))
}

// raw returns the encoded value of the first field with that number.
func (m message) raw(want protowire.Number) []byte {
	for len(m) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(m)
		size := protowire.ConsumeFieldValue(number, kind, m[tagSize:])
		if number == want {
			return m[tagSize : tagSize+size]
		}
		m = m[tagSize+size:]
	}
	return nil
}

func (m message) sub(number protowire.Number) message {
	value, _ := protowire.ConsumeBytes(m.raw(number))
	return value
}

func (m message) int(number protowire.Number) int64 {
	value, _ := protowire.ConsumeVarint(m.raw(number))
	return int64(value)
}

func (m message) price() float64 {
	value, _ := protowire.ConsumeFixed64(m.raw(1))
	return math.Float64frombits(value)
}

func TestOldAndNewReleasesAreAnsweredAlikeOverAUnixSocket(t *testing.T) {
	t.Parallel()
	const template = `"template":{"capacity":{"cpu":"2","memory":"4Gi"},"allocatable":{"cpu":"1900m"},"taints":[{"key":"k","effect":"NoSchedule"}]}`
	options := hosttest.Options{Files: map[string][]byte{"acme.yaml": []byte("priceFactor: 2"), "acme.wasm": acme("1", "groups", `{"groups":[
		{"name":"tuned","hourlyPrice":0.25,"options":{"scaleDownUnneededTime":"1m"},"instances":[{"id":"acme://7"},{"id":"acme://8","state":"deleting"}],`+template+`},
		{"name":"plain",`+template+`}]}`)}}
	options.Server.Listen, options.Server.GPULabel = "unix://"+filepath.Join(t.TempDir(), "s"), "gpu"
	hosttest.Start(t, options)
	conn, err := grpc.NewClient(options.Server.Listen, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{})))
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	try := func(method string, fields ...[]byte) (reply message, err error) {
		err = conn.Invoke(t.Context(), "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+method, slices.Concat(fields...), &reply)
		return reply, err
	}
	call := func(method string, fields ...[]byte) message {
		t.Helper()
		reply, err := try(method, fields...)
		must(t, err)
		return reply
	}
	check := func(what string, got, want any) {
		t.Helper()
		if got != want {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	tuned, seven := field(1, "acme/tuned"), slices.Concat(field(1, "acme://7"), field(2, "n7"))

	call("Refresh")
	call("Cleanup")
	call("GetAvailableGPUTypes")
	check("GPU label", string(call("GPULabel").sub(1)), "gpu")
	group := call("NodeGroups").sub(1)
	check("group", [3]any{string(group.sub(1)), group.int(2), group.int(3)}, [3]any{"acme/tuned", int64(1), int64(1)})
	check("group of a node", string(call("NodeGroupForNode", field(1, seven)).sub(1).sub(1)), "acme/tuned")
	check("group of no node", string(call("NodeGroupForNode").sub(1).sub(1)), "")
	check("target", call("NodeGroupTargetSize", tuned).int(1), int64(1))
	check("state", call("NodeGroupNodes", tuned).sub(1).sub(2).int(1), int64(1))
	call("NodeGroupDecreaseTargetSize", intField(1, -1), field(2, "acme/tuned"))
	for method, fields := range map[string][]byte{"NodeGroupIncreaseSize": intField(1, 1), "NodeGroupDeleteNodes": field(1, seven)} {
		_, err = try(method, fields, field(2, "acme/tuned"))
		check(method+" on a frozen group", grpcstatus.Code(err), codes.FailedPrecondition)
	}
	_, err = try("NodeGroupTargetSize", field(1, "never"))
	check("a group that never existed", grpcstatus.Code(err), codes.NotFound)

	var templateNode corev1.Node
	for _, number := range []protowire.Number{1, 2} {
		templateNode = corev1.Node{}
		must(t, templateNode.Unmarshal(call("NodeGroupTemplateNodeInfo", tuned).sub(number)))
		s := templateNode.Status
		check("template", [4]any{s.Capacity.Cpu().String(), s.Allocatable.Cpu().String(), s.Allocatable.Pods().String(), len(templateNode.Spec.Taints)}, [4]any{"2", "1900m", "110", 1})
	}

	check("options of a plain group", len(call("NodeGroupGetOptions", field(1, "acme/plain"), field(2, intField(7, 1)))), 0)
	oldProvision, _ := (&metav1.Duration{Duration: time.Minute}).Marshal()
	check("options of a plain group before 1.35", len(call("NodeGroupGetOptions", field(1, "acme/plain"), field(2, field(5, oldProvision)))), 0)
	newProvision := field(2, field(10, intField(1, 60)))
	_, err = try("NodeGroupGetOptions", field(1, "acme/plain"), newProvision)
	check("options of a plain group since 1.35", grpcstatus.Code(err), codes.Unimplemented)
	check("options of a tuned group since 1.35", call("NodeGroupGetOptions", tuned, newProvision).sub(1).sub(8).int(1), int64(60))
	_, err = try("NodeGroupGetOptions", field(1, "never"), newProvision)
	check("options of a group that never existed", grpcstatus.Code(err), codes.NotFound)
	oldUnready, _ := (&metav1.Duration{Duration: 7 * time.Minute}).Marshal()
	for _, defaults := range [][]byte{field(4, oldUnready), field(9, intField(1, 7*60))} {
		got := call("NodeGroupGetOptions", tuned, field(2, slices.Concat(defaults, intField(7, 1)))).sub(1)
		check("old durations", [3]int64{got.sub(3).int(1), got.sub(4).int(1), got.sub(5).int(1)}, [3]int64{60e9, 420e9, 900e9})
		check("new durations", [3]int64{got.sub(8).int(1), got.sub(9).int(1), got.sub(10).int(1)}, [3]int64{60, 420, 900})
		check("an echoed default", got.int(7), int64(1))
	}

	start, _ := (&metav1.Time{Time: time.Unix(1000, 0)}).Marshal()
	end, _ := (&metav1.Time{Time: time.Unix(1000+7200, 0)}).Marshal()
	fromTemplate := func(group string) []byte {
		return field(1, field(4, slices.Concat(field(1, "motley/group"), field(2, group))))
	}
	check("old node price", call("PricingNodePrice", field(1, seven), field(2, start), field(3, end)).price(), 1.0)
	check("new node price", call("PricingNodePrice", fromTemplate(templateNode.Annotations["motley/group"]), field(4, start), field(5, end)).price(), 1.0)
	check("a group without a price comes last", call("PricingNodePrice", fromTemplate("acme/plain"), field(4, start), field(5, end)).price() > 1, true)
	pod, _ := (&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}}}}}}).Marshal()
	check("old pod price", call("PricingPodPrice", field(1, pod), field(2, start), field(3, end)).price(), 0.02)
	check("new pod price", call("PricingPodPrice", field(4, pod), field(5, start), field(6, end)).price(), 0.02)
}
