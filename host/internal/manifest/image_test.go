package manifest

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/registry"
	"github.com/motley/motley/test/sim/registrysim"
)

// imageSite pulls under a manifest as written. Its network is fake: whatever is dialled, the test's own registry answers.
type imageSite struct {
	*registrysim.Registry
	host    *Host
	secret  *corev1.Secret
	dialled []string
}

const documentationAddress = "192.0.2.1"

func newImageSite(t *testing.T, tls bool) *imageSite {
	s := &imageSite{Registry: registrysim.New(t, registrysim.Options{TLS: tls}), host: &Host{}}
	const wasm = "\x00asm"
	s.Put(t, "/v2/acme/blobs/"+digest.FromString(wasm).String(), "", []byte(wasm))
	s.Put(t, "/v2/acme/manifests/1", "application/vnd.oci.image.manifest.v1+json",
		fmt.Appendf(nil, `{"layers": [{"mediaType": "application/wasm", "digest": %q, "size": 4}]}`, digest.FromString(wasm)))
	login := base64.StdEncoding.EncodeToString([]byte(registrysim.Username + ":" + registrysim.Password))
	s.secret = &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "s", Annotations: map[string]string{pluginsAnnotation: "acme", urlsAnnotation: "https://example.com"}},
		Data: map[string][]byte{
			"ca.crt": []byte(s.CA), "password": []byte(registrysim.Password + "\r\n"),
			".dockerconfigjson": fmt.Appendf(nil, "\ufeff"+`{"auths": {"https://example.com/v1/": {"auth": %q}}}`, login),
		},
	}
	s.host.Secret = func(string) (*corev1.Secret, error) { return s.secret, nil }
	return s
}

func (s *imageSite) pull(ctx context.Context, written string, operator bool) error {
	m, err := Parse([]byte(written))
	if err != nil {
		return err
	}
	source, err := m.ResolveImage(s.host, "acme", operator)
	if err != nil {
		return err
	}
	network := egress.Network{
		Resolve: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			if literal, err := netip.ParseAddr(host); err == nil {
				return []netip.Addr{literal}, nil
			}
			names := map[string]string{"inward.example.com": "127.0.0.1", "metadata.example.com": "169.254.169.254"}
			return []netip.Addr{netip.MustParseAddr(cmp.Or(names[host], documentationAddress))}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			s.dialled = append(s.dialled, address)
			return (&net.Dialer{}).DialContext(ctx, network, s.Host)
		},
	}
	_, err = registry.Puller{Network: network}.Pull(ctx, source, nil, func(int64) error { return nil })
	return err
}

func TestAnImageIsHeldToTheAddressRulesOfGrants(t *testing.T) {
	const (
		trusting = "\nimagePull: {caBundle: {$secret: s/ca.crt}, username: robot, password: {$secret: s/password}}"
		remote   = "image: example.com/acme:1" + trusting
	)
	s := newImageSite(t, true)
	s.secret.Annotations[urlsAnnotation] = "https://example.com, https://127.0.0.1:9, https://inward.example.com, https://metadata.example.com, https://169.254.169.254"
	for target, cause := range map[string]string{
		"https://127.0.0.1:9":          "loopback",
		"https://[::1]":                "loopback",
		"https://inward.example.com":   "loopback",
		"https://169.254.169.254":      "never reachable",
		"https://metadata.example.com": "never reachable",
		"http://storage.example.com":   "http",
	} {
		for _, operator := range []bool{false, true} {
			ways := map[string]registrysim.Behaviour{"a redirect": {RedirectBlobs: target}, "a realm": {Login: "token", Realm: target + "/token"}}
			for way, behaviour := range ways {
				s.Set(behaviour)
				err := s.pull(t.Context(), remote, operator)
				if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "for-storage") {
					t.Errorf("%s to %s, operator %v: %v", way, target, operator, err)
				}
			}
		}
		if host, secure := strings.CutPrefix(target, "https://"); secure {
			if err := s.pull(t.Context(), "image: '"+host+"/acme:1'", false); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("an image at %s: %v", host, err)
			}
		}
	}
	if got := slices.Compact(s.dialled); !slices.Equal(got, []string{documentationAddress + ":443"}) {
		t.Errorf("it dialled %q", got)
	}
}

func TestWhoMayPullOverPlainHTTP(t *testing.T) {
	s := newImageSite(t, false)
	const local, inCluster = "image: 127.0.0.1:5000/acme:1", "image: registry.example.com/acme:1"
	if err := s.pull(t.Context(), local, true); err != nil {
		t.Error("the operator, on loopback:", err)
	}
	if err := s.pull(t.Context(), local, false); !errors.Is(err, ErrOperatorOnly) || !strings.Contains(err.Error(), "--allow-url http://127.0.0.1:5000/v2/acme") {
		t.Error("a ConfigMap, on loopback:", err)
	}
	if err := s.pull(t.Context(), inCluster, true); err == nil || !strings.Contains(err.Error(), "HTTP response to HTTPS client") {
		t.Error("the operator, elsewhere:", err)
	}
	s.host.AllowedURLs = []*url.URL{{Scheme: "http", Host: "127.0.0.1:5000", Path: "/v2/acme"}, {Scheme: "http", Host: "registry.example.com"}}
	if err := errors.Join(s.pull(t.Context(), local, false), s.pull(t.Context(), inCluster, false)); err != nil {
		t.Error("a ConfigMap, under --allow-url:", err)
	}
	secure := newImageSite(t, true)
	if err := secure.pull(t.Context(), local+"\nimagePull: {caBundle: "+fmt.Sprintf("%q}", secure.CA), true); err != nil {
		t.Error("the operator, on loopback with TLS:", err)
	}
}

func TestAPullCredentialGoesOnlyWhereItsSecretSays(t *testing.T) {
	s := newImageSite(t, true)
	const start = "image: example.com/acme:1\nimagePull: {caBundle: {$secret: s/ca.crt}, "
	for _, login := range []string{"username: robot, password: {$secret: s/password}}", "dockerConfig: {$secret: s/.dockerconfigjson}}"} {
		s.secret.Annotations[urlsAnnotation] = "https://example.com"
		s.Set(registrysim.Behaviour{Login: "token", Realm: "https://auth.example.com/token", RedirectBlobs: "https://storage.example.com"})
		if err := s.pull(t.Context(), start+login, false); err == nil || !strings.Contains(err.Error(), "may not be sent to https://auth.example.com/token") {
			t.Errorf("%s: a realm that the Secret does not name gives %v", login, err)
		}
		if got := s.Requests(); len(got) != 1 {
			t.Errorf("%s: it sent %q", login, got)
		}
		s.secret.Annotations[urlsAnnotation] = "https://example.com/v2/acme, https://auth.example.com/token"
		if err := s.pull(t.Context(), start+login, false); err != nil {
			t.Errorf("%s: %v", login, err)
		}
		if got := s.Requests(); !strings.HasPrefix(got[len(got)-1], "GET storage.example.com/") || strings.HasSuffix(got[len(got)-1], "+credential") {
			t.Errorf("%s: it sent %q", login, got)
		}
	}
}

func TestMistakesAroundAnImage(t *testing.T) {
	s := newImageSite(t, true)
	const image = "image: example.com/acme:1\n"
	for written, cause := range map[string]string{
		"image: acme":                                               "names no registry",
		image + "module: other":                                     "remove one",
		"imagePull: {every: 1m}":                                    "needs an image",
		image + "imagePull: {every: 1s}":                            "imagePull.every",
		image + "imagePull: {usernme: a}":                           `imagePull: unknown key "usernme"`,
		image + "imagePull: {username: a}":                          "go together",
		image + "imagePull: {password: a, dockerConfig: b}":         "not both",
		image + "imagePull: {username: a, password: {$env: TOKEN}}": "only a manifest in the --plugins directory",
		image + "imagePull: {dockerConfig: {$secret: s/password}}":  "not in the form of Docker's config.json",
		image + "imagePull: {caBundle: mine, dockerConfig: {$secret: s/.dockerconfigjson}}":    "under a caBundle of its own",
		"image: other.example/acme\nimagePull: {dockerConfig: {$secret: s/.dockerconfigjson}}": "no login for other.example",
	} {
		if err := s.pull(t.Context(), written, false); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), registrysim.Password) {
			t.Errorf("%s\ngives %v, want %q", written, err, cause)
		}
	}
	if s.dialled != nil {
		t.Errorf("it dialled %q", s.dialled)
	}
}

func TestAPullCredentialCountsAsAccess(t *testing.T) {
	parse := func(written string) *Manifest {
		m, err := Parse([]byte(written))
		if err != nil {
			t.Fatal(err)
		}
		return m
	}
	const login = "\nimagePull: {username: a, password: {$secret: s/password}}"
	before := parse("image: a.example/acme:1" + login)
	if change := CompareAccess(before, parse("image: a.example/acme:2"+login)); change.Wider || change.Added != nil {
		t.Errorf("another tag gives %+v", change)
	}
	if change := CompareAccess(before, parse("image: b.example/acme:1"+login)); !change.Wider || !slices.Equal(change.Added, []string{"imagePull: logs in at b.example with the Secret s/password"}) {
		t.Errorf("another registry gives %+v", change)
	}
	if got := parse("image: a.example/acme\nimagePull: {username: a, password: b}").LiteralCredentials(); !slices.Equal(got, []string{"imagePull"}) {
		t.Errorf("a password that is written out is found at %q", got)
	}
}

func TestASecretForCertainModulesIsNotToldToAdmitAll(t *testing.T) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s", Annotations: map[string]string{pluginsAnnotation: "acme@key:ab12"}}}
	if err := checkOptIn(secret, "acme", nil); err == nil || !strings.Contains(err.Error(), "a Secret of its own") {
		t.Errorf("got %v", err)
	}
}

func TestADockerConfigAsPeopleWriteIt(t *testing.T) {
	s := newImageSite(t, true)
	s.Set(registrysim.Behaviour{Login: "token", Realm: "https://example.com/token"})
	login := base64.StdEncoding.EncodeToString([]byte(registrysim.Username + ":" + registrysim.Password + "\n"))
	s.secret.Data["config"] = fmt.Appendf(nil, `{"auths": {"Example.com": {"auth": %q}}}`, login)
	const written = "image: Example.com/acme:1\nimagePull: {caBundle: {$secret: s/ca.crt}, dockerConfig: {$secret: s/config}}"
	if err := s.pull(t.Context(), written, false); err != nil {
		t.Error(err)
	}
}
