package manifest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/sim/loginsim"
)

// site sends requests under a manifest as written, to a login server on loopback. Its one Secret is named s.
type site struct {
	*testing.T
	sim     *loginsim.Server
	clock   *clocktesting.FakeClock
	gateway *egress.Gateway
	host    *Host
	env     map[string]string
	secret  *corev1.Secret
	spec    Spec
	client  *egress.Client
}

func newSite(t *testing.T) *site {
	s := &site{T: t, clock: clocktesting.NewFakeClock(time.Unix(2_000_000_000, 0)), env: map[string]string{"HOME": t.TempDir()}}
	s.sim = loginsim.New(t, s.clock.Now, nil)
	network := egress.SystemNetwork()
	resolveName := network.Resolve
	network.Resolve = func(ctx context.Context, kind, host string) ([]netip.Addr, error) {
		if host != "127.0.0.1" {
			t.Errorf("it tried to reach %s", host)
			return nil, errors.New("only loopback is reachable in tests")
		}
		return resolveName(ctx, kind, host)
	}
	s.gateway = &egress.Gateway{Network: network, Now: s.clock.Now, Observe: func(string, string) {}}
	s.secret = &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "s", Annotations: map[string]string{pluginsAnnotation: "acme"}}, Data: map[string][]byte{},
	}
	s.allowURLs("SIM, SIM/session, SIM/access/ticket")
	s.set("ca.crt", s.sim.CA)
	s.set("password", loginsim.Password+"\r\n")
	s.host = &Host{
		Getenv:      func(name string) string { return s.env[name] },
		Secret:      func(string) (*corev1.Secret, error) { return s.secret, nil },
		AllowedURLs: []*url.URL{{Scheme: "https", Host: strings.TrimPrefix(s.sim.URL, "https://")}},
	}
	return s
}

func (s *site) expand(text string) string {
	return strings.NewReplacer("SIM", s.sim.URL, "TENANT", loginsim.Tenant, "PASSWORD", loginsim.Password).Replace(text)
}

// set and annotate replace the Secret, as its watcher does.
func (s *site) set(key, text string) {
	s.secret = s.secret.DeepCopy()
	s.secret.Data[key] = []byte(text)
}

func (s *site) annotate(name, text string) {
	s.secret = s.secret.DeepCopy()
	s.secret.Annotations[name] = s.expand(text)
}

func (s *site) allowURLs(list string) { s.annotate(urlsAnnotation, list) }

// setenv takes NAME=VALUE pairs.
func (s *site) setenv(pairs ...string) {
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		s.env[name] = s.expand(text)
	}
}

func (s *site) write(name, text string) string {
	path := filepath.Join(s.env["HOME"], name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		s.Fatal(err)
	}
	return path
}

const (
	fromConfigMap = false
	fromOperator  = true
)

// api returns a manifest with one grant to the server's API.
func api(keys string) string {
	return "http: [{name: api, url: 'SIM/api', methods: [GET, POST], caBundle: {$secret: s/ca.crt}, " + keys + "}]"
}

func (s *site) load(written string, operator bool) {
	s.Helper()
	var err error
	if s.spec, err = resolve(s.expand(written), s.host, operator); err != nil {
		s.Fatal(err)
	}
	if s.client, err = s.gateway.Client("acme", s.spec.Grants, egress.Limits{Timeout: time.Minute, ResponseSize: 1 << 20}); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(s.client.Close)
}

func (s *site) wantRefused(written string, operator bool, cause string) {
	s.Helper()
	_, err := resolve(s.expand(written), s.host, operator)
	if err == nil || !strings.Contains(err.Error(), s.expand(cause)) {
		s.Errorf("%s\ngives %v, want an error about %q", written, err, cause)
	}
	s.wantNoSecret(fmt.Sprint(err))
}

func (s *site) do(method, address string) (abi.HTTPResponse, error) {
	s.Helper()
	res, err := s.client.Do(s.Context(), abi.HTTPRequest{Method: method, URL: s.expand(address)}, nil)
	s.wantNoSecret(fmt.Sprint(string(res.Body), res.Header, err))
	return res, err
}

func (s *site) wantNoSecret(shown string) {
	s.Helper()
	// The last two start a JWT, and basic authentication as the server's user.
	for _, secret := range []string{"correct", "staple", "hunter2", loginsim.TokenPrefix, loginsim.FederatedToken, "eyJ", "bW90bGV5"} {
		if strings.Contains(shown, secret) {
			s.Errorf("%q is not masked in %s", secret, shown)
		}
	}
}

// wantServed returns what the API says that it got.
func (s *site) wantServed(address string) string {
	s.Helper()
	res, err := s.do("GET", address)
	if err != nil || res.Status != http.StatusOK {
		s.Fatalf("%s: got %d %s, %v", address, res.Status, res.Body, err)
	}
	return string(res.Body)
}

func (s *site) wantError(address string, kind abi.Kind, texts ...string) {
	s.Helper()
	_, err := s.do("GET", address)
	for _, text := range texts {
		if err == nil || abi.ErrorFrom(err).Kind != kind || !strings.Contains(err.Error(), s.expand(text)) {
			s.Errorf("got %#v, want a %s error that says %q", err, kind, text)
		}
	}
}

func (s *site) wantCount(what string, got, want int) {
	s.Helper()
	if got != want {
		s.Errorf("%s: %d, want %d", what, got, want)
	}
}

// await sends requests until something that happens in the background shows.
func (s *site) await(done func(loginsim.Counts) bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(s.sim.Counts()); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("it stays at %+v", s.sim.Counts())
		}
		s.wantServed("grant://api/")
	}
}
