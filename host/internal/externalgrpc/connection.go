package externalgrpc

import (
	"context"
	"net"

	"google.golang.org/grpc/peer"

	"github.com/motley/motley/host/internal/provider"
)

// listener tells the provider when a client comes and goes. A stats handler could too, at a cost on every call.
type listener struct {
	net.Listener
	provider *provider.Provider
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{accepted, address{accepted.LocalAddr(), l.provider.Connect()}}, nil
}

type conn struct {
	net.Conn
	local address
}

// address carries a connection to the handlers of its calls.
type address struct {
	net.Addr
	connection *provider.Connection
}

func (c *conn) LocalAddr() net.Addr { return c.local }

func (c *conn) Close() error {
	c.local.connection.Close()
	return c.Conn.Close()
}

func localAddress(ctx context.Context) address {
	client, _ := peer.FromContext(ctx) // A server's calls all have one.
	return client.LocalAddr.(address)
}

func connectionOf(ctx context.Context) *provider.Connection { return localAddress(ctx).connection }
