package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/motley/motley/host/internal/externalgrpc"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/harness/autoscaler"
)

// selfSigned returns a certificate that is its own authority, and its PEM with the key.
func selfSigned(t *testing.T, lasts time.Duration) (tls.Certificate, []byte) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(lasts), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	pair, err := tls.X509KeyPair(both, both)
	must(t, certErr, keyErr, err)
	return pair, both
}

func TestMutualTLSFollowsItsFiles(t *testing.T) {
	t.Parallel()
	const year = 365 * 24 * time.Hour
	first, firstPEM := selfSigned(t, year)
	second, secondPEM := selfSigned(t, 48*time.Hour)
	client, clientPEM := selfSigned(t, year)
	stranger, _ := selfSigned(t, year)
	serverFile, clientFile := filepath.Join(t.TempDir(), "server.pem"), filepath.Join(t.TempDir(), "client.pem")
	must(t, os.WriteFile(serverFile, firstPEM, 0o600), os.WriteFile(clientFile, clientPEM, 0o600))
	var options hosttest.Options
	options.Server.TLSCert, options.Server.TLSKey, options.Server.TLSClientCA = serverFile, serverFile, clientFile
	h := hosttest.Start(t, options)

	works := func(trusted tls.Certificate, own ...tls.Certificate) bool {
		config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: own}
		config.RootCAs.AddCert(trusted.Leaf)
		_, err := autoscaler.Connect(t, h.GRPCAddr.String(), grpc.WithTransportCredentials(credentials.NewTLS(config))).Loop(t.Context())
		return err == nil
	}
	_, plainErr := h.CA.Loop(t.Context())
	if got := [4]bool{works(first, client), works(first), works(first, stranger), plainErr == nil}; got != [4]bool{true} {
		t.Errorf("the client, one without a certificate, a stranger and plain text get through: %v", got)
	}

	awaitProblem := func(words string) {
		h.Await(words, func() bool {
			h.Clock.Step(time.Second)
			_, reported := h.Problem(words)
			return reported
		})
	}
	must(t, os.WriteFile(serverFile, secondPEM[:100], 0o600))
	awaitProblem("last good TLS files")
	if !works(first, client) {
		t.Error("half a rotation broke the server")
	}
	must(t, os.WriteFile(serverFile, secondPEM, 0o600))
	if !works(second, client) || works(first, client) {
		t.Error("new connections do not use the new certificate")
	}
	awaitProblem("certificate expires")
	if got, want := metricLines(h, "motley_tls_certificate_expiry"), fmt.Sprint(float64(second.Leaf.NotAfter.Unix())); !strings.Contains(got, want) {
		t.Errorf("the metric is %q, want %s", got, want)
	}
}

func TestListeningBeyondLoopbackNeedsMutualTLS(t *testing.T) {
	// The refusal comes before any socket is opened.
	for _, address := range []string{":8086", "0.0.0.0:8086", "[::]:8086", "192.0.2.1:8086"} {
		if _, err := externalgrpc.Listen(address, false); err == nil || !strings.Contains(err.Error(), "mutual TLS") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
