package externalgrpc

import (
	"maps"
	"math/rand/v2"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	pb "github.com/motley/motley/internal/externalgrpcpb"
)

func encode(tb testing.TB, node *pb.Node) []byte {
	tb.Helper()
	encoded, err := proto.Marshal(&pb.NodeRequest{Node: node})
	if err != nil {
		tb.Fatal(err)
	}
	return encoded
}

func (c *nodeCodec) decode(encoded []byte) (*pb.Node, error) {
	var req pb.NodeRequest
	// A request can arrive in several frames.
	err := c.Unmarshal(mem.BufferSlice{mem.SliceBuffer(encoded[:len(encoded)/2]), mem.SliceBuffer(encoded[len(encoded)/2:])}, &req)
	return req.GetNode(), err
}

// With so few words, nodes keep coming again, and many differ only in where a word stands.
func TestNodesThatDifferAreNeverTakenForOneAnother(t *testing.T) {
	random, codec := rand.New(rand.NewPCG(1, 2)), newNodeCodec()
	word := func() string { return []string{"", "a", "b"}[random.IntN(3)] }
	entries := func() map[string]string {
		m := map[string]string{}
		for range random.IntN(3) {
			m[word()] = word()
		}
		return m
	}
	for i := range 20_000 {
		if i%5000 == 0 {
			codec.nextLoop()
		}
		sent := &pb.Node{Name: word(), ProviderId: word(), Labels: entries(), Annotations: entries()}
		if got, err := codec.decode(encode(t, sent)); err != nil || !proto.Equal(got, sent) {
			t.Fatalf("sent %v, got %v, %v", sent, got, err)
		}
	}
}

func TestAnUnchangedNodeIsDecodedOnceAndKeptOnlyWhileItIsAskedAbout(t *testing.T) {
	codec, node := newNodeCodec(), &pb.Node{Name: "n", Labels: map[string]string{}}
	for _, key := range "abcdefghijkl" {
		node.Labels[string(key)] = "x"
	}
	first, err := codec.decode(encode(t, node))
	if err != nil || !maps.Equal(first.GetLabels(), node.GetLabels()) {
		t.Fatal(first, err)
	}
	for loop := range 20 {
		for range 2 {
			if again, err := codec.decode(encode(t, node)); err != nil || again != first {
				t.Fatalf("in loop %d the node was decoded again (%v)", loop, err)
			}
		}
		codec.nextLoop()
	}
	if codec.nextLoop(); len(codec.thisLoop)+len(codec.lastLoop) > 0 {
		t.Error("the node is still held after a loop without it")
	}
}

func FuzzNodeCodec(f *testing.F) {
	whole := encode(f, &pb.Node{Name: "n", ProviderId: "acme://1", Labels: map[string]string{"a": "b"}})
	for _, seed := range [][]byte{nil, whole, whole[:5], append(whole[:len(whole):len(whole)], whole...), {0x0a}, {0x0a, 1, 0xff}, {0x0a, 3, 0x12, 1, 0xff}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var want pb.NodeRequest
		wantErr, codec := proto.Unmarshal(encoded, &want), newNodeCodec()
		for range 2 {
			if got, err := codec.decode(encoded); (err == nil) != (wantErr == nil) || (err == nil && !proto.Equal(got, want.GetNode())) {
				t.Fatalf("got %v, %v; protobuf gives %v, %v", got, err, want.GetNode(), wantErr)
			}
		}
	})
}
