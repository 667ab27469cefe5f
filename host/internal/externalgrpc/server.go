package externalgrpc

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/motley/motley/host/internal/provider"
	pb "github.com/motley/motley/internal/externalgrpcpb"
)

// CA makes tens of thousands of calls in a row. A fixed window spares each the
// pings of bandwidth probing, and standing workers spare it a new goroutine.
const (
	flowWindow    = 1 << 20
	streamWorkers = 2
	// A request to delete many nodes carries all their labels and annotations.
	largestRequest = 16 << 20
)

// Server is a gRPC server whose provider knows of its connections.
type Server struct {
	*grpc.Server
	provider *provider.Provider
}

// Serve accepts connections until the server stops.
func (s Server) Serve(l net.Listener) error { return s.Server.Serve(listener{l, s.provider}) }

// NewServer serves p. With certs it requires mutual TLS.
func NewServer(p *provider.Provider, certs *Certificates) Server {
	codec := newNodeCodec()
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec),
		grpc.StaticStreamWindowSize(flowWindow),
		grpc.StaticConnWindowSize(flowWindow),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.MaxRecvMsgSize(largestRequest),
	}
	if certs != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(certs.serverConfig())))
	}
	server := grpc.NewServer(options...)
	pb.RegisterCloudProviderServer(server, &service{provider: p, codec: codec})
	return Server{server, p}
}

// Listen opens HOST:PORT or unix:PATH. Whoever connects can delete machines,
// so an address beyond loopback is refused without mutual TLS.
func Listen(address string, mutualTLS bool) (net.Listener, error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return listenUnix(strings.TrimPrefix(path, "//"))
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !mutualTLS && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%s is beyond loopback, which needs mutual TLS: pass --tls-cert, --tls-key and --tls-client-ca", address)
	}
	return net.ListenTCP("tcp", resolved)
}

func listenUnix(path string) (net.Listener, error) {
	// A process that was killed leaves its socket behind.
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
		if conn, err := net.Dial("unix", path); err == nil {
			return nil, errors.Join(fmt.Errorf("another process is listening on %s", path), conn.Close())
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return net.Listen("unix", path)
}
