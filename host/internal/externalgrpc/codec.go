package externalgrpc

import (
	"hash/maphash"
	"sync"
	"unique"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	pb "github.com/motley/motley/internal/externalgrpcpb"
)

// nodeCodec decodes an unchanged node only once. CA sends each node, with all its labels and
// annotations, up to seven times a loop, and building those maps would be most of Motley's share of a call.
// A request to delete nodes is always decoded afresh.
type nodeCodec struct {
	encoding.CodecV2
	seed maphash.Seed

	mu                 sync.Mutex
	thisLoop, lastLoop map[uint64]*pb.Node // by fingerprint
}

func newNodeCodec() *nodeCodec {
	return &nodeCodec{
		CodecV2: encoding.GetCodecV2(protocodec.Name), seed: maphash.MakeSeed(),
		thisLoop: map[uint64]*pb.Node{}, lastLoop: map[uint64]*pb.Node{},
	}
}

// nextLoop forgets the nodes that the loop just ended did not ask about.
func (c *nodeCodec) nextLoop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.thisLoop, c.lastLoop = c.lastLoop, c.thisLoop
	clear(c.thisLoop)
}

// Unmarshal gives equal requests the same Node, so nothing may change that.
func (c *nodeCodec) Unmarshal(data mem.BufferSlice, into any) error {
	req, ok := into.(*pb.NodeRequest)
	if !ok {
		return c.CodecV2.Unmarshal(data, into)
	}
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	key, ok := c.fingerprint(whole.ReadOnlyData())
	if !ok {
		return c.CodecV2.Unmarshal(data, into)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	req.Node = c.thisLoop[key]
	if req.Node != nil {
		return nil
	}
	req.Node = c.lastLoop[key]
	if req.Node == nil {
		if err := c.CodecV2.Unmarshal(data, into); err != nil {
			return err
		}
		req.Node.Labels, req.Node.Annotations = interned(req.Node.GetLabels()), interned(req.Node.GetAnnotations())
	}
	c.thisLoop[key] = req.Node
	return nil
}

// interned shares the text that nodes have in common, which leaves the collector a fraction of the objects to mark.
func interned(entries map[string]string) map[string]string {
	shared := make(map[string]string, len(entries))
	for key, value := range entries {
		shared[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return shared
}

// fingerprint adds up the hashes of a node's fields, because CA writes a map's entries in another order each time.
// CA never writes a field or a key twice, which is when order would matter.
// It is not ok for a request that holds anything but one well-formed node.
func (c *nodeCodec) fingerprint(request []byte) (sum uint64, ok bool) {
	const nodeField = 1
	field, kind, tagSize := protowire.ConsumeTag(request)
	if field != nodeField || kind != protowire.BytesType {
		return 0, false
	}
	node, size := protowire.ConsumeBytes(request[tagSize:])
	if tagSize+size != len(request) {
		return 0, false
	}
	for len(node) > 0 {
		_, _, size = protowire.ConsumeField(node)
		if size < 0 {
			return 0, false
		}
		sum, node = sum+maphash.Bytes(c.seed, node[:size]), node[size:]
	}
	return sum, true
}
