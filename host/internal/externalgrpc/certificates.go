package externalgrpc

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync"
	"time"
)

// Certificates is the server's side of mutual TLS. The files are read again for each new connection.
type Certificates struct {
	certFile, keyFile, clientCAFile string

	mu     sync.Mutex
	config *tls.Config // the last good one
}

// LoadCertificates fails unless the files are usable now.
func LoadCertificates(certFile, keyFile, clientCAFile string) (*Certificates, error) {
	c := &Certificates{certFile: certFile, keyFile: keyFile, clientCAFile: clientCAFile}
	if _, err := c.reload(); err != nil {
		return nil, err
	}
	return c, nil
}

// Expiry is when the certificate in use ends. The error says why the files on disk are not the ones in use.
func (c *Certificates) Expiry() (time.Time, error) {
	config, err := c.reload()
	return config.Certificates[0].Leaf.NotAfter, err
}

func (c *Certificates) serverConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config, _ := c.reload() // Halfway through a rotation the last good pair serves; Expiry reports a lasting fault.
		return config, nil
	}}
}

func (c *Certificates) reload() (*tls.Config, error) {
	config, err := c.read()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.config = config
	}
	return c.config, err
}

func (c *Certificates) read() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	pem, err := os.ReadFile(c.clientCAFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-client-ca: %w", err)
	}
	clientCAs := x509.NewCertPool()
	if !clientCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--tls-client-ca: %s holds no PEM certificate", c.clientCAFile)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    clientCAs,
	}, nil
}
