package manifest

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/sim/loginsim"
)

func TestAConfigMapsCAAndServerNameNeedTheSecretsWord(t *testing.T) {
	s := newSite(t)
	other := s.secret.DeepCopy()
	other.Name, other.Data["ca.crt"] = "other", []byte(loginsim.Certificate("another CA"))
	s.host.Secret = func(name string) (*corev1.Secret, error) {
		return map[string]*corev1.Secret{"s": s.secret, "other": other}[name], nil
	}
	for _, keys := range []string{oauth2Login, "headers: {X: {$secret: s/password}}", "clientCertificate: {certificate: a, key: {$secret: s/password}}"} {
		s.wantRefused(strings.Replace(api(keys), "{$secret: s/ca.crt}", fmt.Sprintf("%q", s.sim.CA), 1), fromConfigMap, "caBundle of its own")
		s.wantRefused(strings.Replace(api(keys), "s/ca.crt", "other/ca.crt", 1), fromConfigMap, "the Secret s does not vouch for this caBundle")
		s.wantRefused(api(keys+", serverName: example.com"), fromConfigMap, "motley/server-names")
		s.wantRefused(api(keys+", serverName: {$secret: s/password}"), fromConfigMap, "the plugin could read it")
	}
	s.annotate(serverNamesAnnotation, "wrong.test, EXAMPLE.com")
	s.load(api(oauth2Login+", serverName: wrong.test"), fromConfigMap)
	s.wantError("grant://api/", abi.Misconfigured, "not wrong.test")
	other.Data["ca.crt"] = []byte(strings.ReplaceAll(s.sim.CA, "\n", "\r\n"))
	s.load(strings.Replace(api(oauth2Login+", serverName: example.com"), "s/ca.crt", "other/ca.crt", 1), fromConfigMap)
	s.wantServed("grant://api/")
	s.set("ca.crt", "")
	s.wantError("grant://api/", abi.Unauthorized, "does not vouch")
}

// serveTLS starts a server with the same certificate as the login server's, which asks for the client's.
func (s *site) serveTLS(handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.EnableHTTP2 = &tls.Config{ClientAuth: tls.RequestClientCert}, true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	s.Cleanup(server.Close)
	s.allowURLs("SIM " + server.URL)
	return server.URL
}

func TestAClientCertificateWorksAloneOrBesideAnother(t *testing.T) {
	s := newSite(t)
	address := s.serveTLS(func(w http.ResponseWriter, req *http.Request) {
		name := "nobody"
		if len(req.TLS.PeerCertificates) > 0 {
			name = req.TLS.PeerCertificates[0].Subject.CommonName
		}
		if req.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token": "for-%s"}`, name)
			return
		}
		w.Header().Set("Set-Cookie", "session=hunter2")
		fmt.Fprintf(w, "%s %t", name, req.Header.Get("Authorization") == "Bearer for-"+name)
	})
	s.set("tls.key", loginsim.Key())
	for beside, hasToken := range map[string]bool{"": false, strings.Replace(oauth2Login, "SIM/oauth2", address, 1): true} {
		s.set("tls.crt", loginsim.Certificate("first"))
		s.load(strings.Replace(api("clientCertificate: {certificate: {$secret: s/tls.crt}, key: {$secret: s/tls.key}}, "+beside), "SIM", address, 1), fromOperator)
		for _, name := range []string{"first", "second"} {
			s.set("tls.crt", loginsim.Certificate(name))
			if got := s.wantServed("grant://api/"); got != fmt.Sprint(name, " ", hasToken) {
				t.Errorf("with the certificate %s and %q, the server saw %s", name, beside, got)
			}
		}
		s.set("tls.crt", "hunter2")
		s.wantError("grant://api/", abi.Unauthorized, "the client certificate")
	}
}

func TestHeadersAreSentWithTheirPrefixAndMasked(t *testing.T) {
	s := newSite(t)
	const uuid = "hunter2a-4c1e-4f7a-9a55-0123456789ab"
	address := s.serveTLS(func(w http.ResponseWriter, req *http.Request) {
		sent := req.Header.Get("Authorization") + " " + req.Header.Get("X-Key")
		fmt.Fprint(w, base64.StdEncoding.EncodeToString([]byte(sent)), " ", sent, " ", uuid, " UPID:root@pve!ca:")
	})
	s.load(strings.Replace(api("headers: {authorization: {$secret: s/password, $Prefix: PVEAPIToken=}, X-Key: {$env: KEY}}"), "SIM", address, 1), fromOperator)
	s.wantError("grant://api/", abi.Unauthorized, "KEY is not set")
	s.setenv("KEY=a second key")
	s.set("password", "root@pve!ca="+uuid+"\r\n")
	want := base64.StdEncoding.EncodeToString([]byte("PVEAPIToken=root@pve!ca="+uuid+" a second key")) + " PVEAPIToken=[masked] [masked] [masked] UPID:root@pve!ca:"
	if got := s.wantServed("grant://api/"); got != want {
		t.Errorf("got %s", got)
	}
	s.set("password", "two\nlines")
	s.wantError("grant://api/", abi.Unauthorized, "position 4")
}

func TestEachOfSeveralURLsIsHeldToTheSecret(t *testing.T) {
	s := newSite(t)
	s.wantRefused("http: [{urls: [SIM, 'https://b.example'], bearer: {$secret: s/password}}]", fromOperator, "may not be sent to https://b.example")
	s.wantRefused("http: [{urls: ['SIM, https://b.example'], "+oauth2Login+"}]", fromOperator, "may not be sent to https://b.example")
	s.annotate(readableAnnotation, "ca.crt")
	s.wantRefused("config: {a: {$secret: s/ca.crt}}\nhttp: [{urls: [SIM, 'https://b.example']}]", fromOperator, "may not be sent to https://b.example")
}

func TestARefusedClientCertificateIsNoOutage(t *testing.T) {
	s := newSite(t)
	server := httptest.NewUnstartedServer(nil)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, VerifyConnection: func(tls.ConnectionState) error { return errors.New("unknown") }, MaxVersion: tls.VersionTLS12}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	s.allowURLs(server.URL)
	s.set("tls.key", loginsim.Key())
	s.set("tls.crt", loginsim.Certificate("unknown"))
	for _, beside := range []string{"", oauth2Login} {
		s.load(strings.ReplaceAll(api("clientCertificate: {certificate: {$secret: s/tls.crt}, key: {$secret: s/tls.key}}, "+beside), "SIM", server.URL), fromOperator)
		s.wantError("grant://api/", abi.Unauthorized, "wants a client certificate")
	}
}
