package egress

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/motley/motley/sdk/abi"
)

const token = "0123456789abcdefghijklmnopqrstuvwxyz"

func fixed(value string) Secret { return func() (string, error) { return value, nil } }

type rig struct {
	*testing.T
	gateway  *Gateway
	clock    *clocktesting.FakeClock
	requests atomic.Int32
}

func newRig(t *testing.T) *rig {
	clock := clocktesting.NewFakeClock(time.Unix(2_000_000_000, 0))
	return &rig{T: t, clock: clock, gateway: &Gateway{Network: SystemNetwork(), Now: clock.Now, Observe: func(string, string) {}}}
}

func (r *rig) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		handler(w, req)
	}))
	r.Cleanup(server.Close)
	return server.URL
}

func (r *rig) grant(address string, credential Credential) Grant {
	prefix, err := ParsePrefix(address)
	if err != nil {
		r.Fatal(err)
	}
	return Grant{Name: "api", URL: prefix, Methods: []string{"GET", "POST"}, Credential: credential, Operator: true}
}

func (r *rig) client(grants ...Grant) *Client {
	client, err := r.gateway.Client("test", grants, Limits{Timeout: time.Minute, ResponseSize: 1 << 20})
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(client.Close)
	return client
}

func (r *rig) get(client *Client, url string) (abi.HTTPResponse, error) {
	return client.Do(r.Context(), abi.HTTPRequest{URL: url}, nil)
}

func (r *rig) wantError(err error, kind abi.Kind, text string) {
	r.Helper()
	if err == nil || abi.ErrorFrom(err).Kind != kind || !strings.Contains(err.Error(), text) {
		r.Errorf("got %#v, want a %s error that says %q", err, kind, text)
	}
}

func (r *rig) wantRequests(want int32) {
	r.Helper()
	if got := r.requests.Load(); got != want {
		r.Errorf("the server got %d requests, want %d", got, want)
	}
}

func TestOnlyGrantedRequestsAreSent(t *testing.T) {
	r := newRig(t)
	base := r.serve(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.RequestURI) })
	narrow := r.grant(base+"/k8s/", nil)
	narrow.Name, narrow.Paths = "narrow", []string{"/ns/*/machines", "/open/**", "/ns/*/*templates/*"}
	client := r.client(r.grant(base+"/v1", nil), narrow)

	for url, want := range map[string]string{
		base + "/v1": "/v1", base + "/v1/a%2Fb?x=%3D": "/v1/a%2Fb?x=%3D", "grant://api/servers?page=2": "/v1/servers?page=2",
		"grant://narrow/ns/a/machines": "/k8s/ns/a/machines", "grant://narrow/open/a/b": "/k8s/open/a/b",
		"grant://narrow/ns/a/xtemplates/b": "/k8s/ns/a/xtemplates/b",
	} {
		if res, err := r.get(client, url); err != nil || string(res.Body) != want {
			t.Errorf("%s: got %s, %v", url, res.Body, err)
		}
	}
	r.requests.Store(0)
	for _, url := range []string{
		base + "/v10", base + "/", base + "/v1/../admin", base + "/v1/%2e%2e/admin", base + "/v1/%252e%252e/admin", base + "/v1/..;/admin", base + `/v1/\..\admin`,
		base + "/v1/a%2f..%2f..%2fadmin", "grant://api/../admin", "grant://other/v1", "grant://narrow/ns/a/secrets", "grant://narrow/ns/a/b/machines",
		"grant://narrow/ns/a%2Fsecrets%2Fb/machines", "grant://narrow/ns//machines", "file:///etc/passwd", "",
		"grant://narrow/ns/a/templatesx/b", "grant://narrow/ns/a/secrets/xtemplates", "grant://narrow/ns/a/secrets?xtemplates/b",
		strings.Replace(base, "http:", "https:", 1) + "/v1", strings.Replace(base, "//", "//user@", 1) + "/v1",
	} {
		_, err := r.get(client, url)
		r.wantError(err, abi.Misconfigured, "no grant covers")
	}
	_, err := client.Do(t.Context(), abi.HTTPRequest{Method: "delete", URL: base + "/v1/servers/1"}, nil)
	r.wantError(err, abi.Misconfigured, "no grant covers DELETE")
	_, err = client.Do(t.Context(), abi.HTTPRequest{URL: base + "/v1", Headers: map[string]string{"X": "a\r\nHost: other"}}, nil)
	r.wantError(err, abi.Misconfigured, "header")
	_, err = client.Do(t.Context(), abi.HTTPRequest{Method: "POST", URL: base + "/v1"}, make([]byte, largestRequest+1))
	r.wantError(err, abi.Misconfigured, "over the limit")
	r.wantRequests(0)
}

func TestAddressesAreCheckedBeforeDialling(t *testing.T) {
	errNotDialled := errors.New("the fake dialer connects to nothing")
	for _, c := range []struct {
		host, resolves string
		operator       bool
		refusal        string
	}{
		{"api.example", "203.0.113.7", false, ""},
		{"on-premises.example", "10.1.2.3", false, ""},
		{"localhost", "127.0.0.1", true, ""},
		{"localhost", "127.0.0.1", false, "loopback"},
		{"rebound.example", "127.0.0.1", true, "loopback"},
		{"api.example", "::ffff:127.0.0.1", false, "loopback"},
		{"api.example", "203.0.113.7 169.254.169.254", false, "never reachable"},
		{"169.254.169.254", "169.254.169.254", true, "never reachable"},
		{"api.example", "fe80::1%eth0", true, "never reachable"},
		{"api.example", "fd00:ec2::254", true, "never reachable"},
		{"api.example", "64:ff9b::a9fe:a9fe", true, "never reachable"},
		{"api.example", "100.100.100.200", true, "never reachable"},
		{"api.example", "0.0.0.0", true, "never reachable"},
		{"api.example", "::", true, "never reachable"},
	} {
		r := newRig(t)
		var dialled []string
		r.gateway.Network = Network{
			Resolve: func(context.Context, string, string) (addrs []netip.Addr, _ error) {
				for addr := range strings.FieldsSeq(c.resolves) {
					addrs = append(addrs, netip.MustParseAddr(addr))
				}
				return addrs, nil
			},
			Dial: func(_ context.Context, _, address string) (net.Conn, error) {
				dialled = append(dialled, address)
				return nil, errNotDialled
			},
		}
		grant := r.grant("https://"+c.host, nil)
		grant.Operator = c.operator
		client := r.client(grant)
		client.routes[0].guarded.Proxy = nil
		_, err := r.get(client, "grant://api/")
		want := "[]"
		if c.refusal == "" {
			want = "[" + c.resolves + ":443]"
			r.wantError(err, abi.Transient, errNotDialled.Error())
		} else {
			r.wantError(err, abi.Misconfigured, c.refusal)
		}
		if fmt.Sprint(dialled) != want {
			t.Errorf("%+v: dialled %v", c, dialled)
		}
	}
}

func TestEachRedirectIsCheckedAndGetsOnlyItsOwnCredential(t *testing.T) {
	r := newRig(t)
	other := r.serve(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintf(w, "authorization=%q", req.Header.Get("Authorization"))
	})
	base := r.serve(func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, cmp.Or(req.FormValue("to"), req.URL.Path), http.StatusFound)
	})
	open := r.grant(other+"/open", nil)
	open.Name = ""
	client := r.client(r.grant(base, Bearer{Token: fixed(token)}), open)
	if res, err := r.get(client, base+"/?to="+other+"/open"); err != nil || string(res.Body) != `authorization=""` {
		t.Errorf("got %s, %v", res.Body, err)
	}
	_, err := r.get(client, base+"/?to="+other+"/closed")
	r.wantError(err, abi.Misconfigured, "no grant covers")
	r.wantRequests(3)
	_, err = r.get(client, base+"/round")
	r.wantError(err, abi.Misconfigured, "redirects")
	if res, err := client.Do(t.Context(), abi.HTTPRequest{Method: "POST", URL: base + "/?to=" + other + "/open"}, nil); err != nil || res.Status != http.StatusFound {
		t.Errorf("a POST was followed as a GET: %+v, %v", res, err)
	}
}

func TestThePluginNeverSeesTheCredential(t *testing.T) {
	r := newRig(t)
	base := r.serve(func(w http.ResponseWriter, req *http.Request) {
		sent := req.Header.Get("Authorization")
		if _, password, ok := req.BasicAuth(); sent != "Bearer "+token && (!ok || password != token) || req.Header.Get("Range") != "" {
			t.Errorf("the server got %v", req.Header)
		}
		w.Header().Set("X-Echo", sent)
		w.Header().Set("Set-Cookie", "session=1")
		scheme, _, _ := strings.Cut(sent, " ")
		if quoted := req.FormValue("quote"); quoted != "" {
			w.WriteHeader(http.StatusBadRequest)
			sent = scheme + " " + quoted
		}
		fmt.Fprintf(w, "<%s>", sent)
	})
	for scheme, credential := range map[string]Credential{"Bearer": Bearer{Token: fixed(" " + token + "\r\n")}, "Basic": Basic{Username: fixed("user\n"), Password: fixed(token + "\n")}} {
		// A right and a wrong guess at the next letter must look the same.
		for _, path := range []string{"/whole", "/?quote=" + token[:18], "/?quote=" + token[:17] + "X"} {
			res, err := r.client(r.grant(base, credential)).Do(t.Context(),
				abi.HTTPRequest{URL: base + path, Headers: map[string]string{"authorization": "mine", "range": "bytes=9-12"}}, nil)
			if want := scheme + " [masked]"; err != nil || string(res.Body) != "<"+want+">" || res.Header["x-echo"] != want || res.Header["set-cookie"] != "" {
				t.Errorf("%s %s: got %s %v, %v", scheme, path, res.Body, res.Header, err)
			}
		}
	}
	_, err := r.get(r.client(r.grant(base, Bearer{Token: fixed("abc\u200bdef")})), base)
	r.wantError(err, abi.Unauthorized, "position 4")
}

func TestTheKubernetesIdentityCannotBeSwapped(t *testing.T) {
	r := newRig(t)
	base := r.serve(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.Header["Authorization"], req.Header["Impersonate-User"])
	})
	client := r.client(Grant{Name: "api", Methods: []string{"GET"}, Paths: []string{"/apis"}, Credential: Kubernetes{&rest.Config{Host: base, BearerToken: "own"}}})
	res, err := client.Do(t.Context(), abi.HTTPRequest{URL: "grant://api/apis", Headers: map[string]string{"authorization": "Bearer x", "impersonate-user": "admin"}}, nil)
	if err != nil || string(res.Body) != "[Bearer own] []" {
		t.Errorf("got %s, %v", res.Body, err)
	}
}

func TestTheBudgetOutlivesAReload(t *testing.T) {
	r := newRig(t)
	grant := r.grant(r.serve(func(http.ResponseWriter, *http.Request) {}), nil)
	grant.Budget = Budget{PerHour: 60, Burst: 2}
	var err error
	for range 3 {
		_, err = r.get(r.client(grant), "grant://api")
	}
	r.wantError(err, abi.Transient, "60 requests an hour")
	r.clock.Step(time.Duration(abi.ErrorFrom(err).RetryAfterSeconds) * time.Second)
	if _, err := r.get(r.client(grant), "grant://api"); err != nil {
		t.Error(err)
	}
	r.wantRequests(3)
}

func TestRateLimitHeadersPauseTheGrant(t *testing.T) {
	for _, c := range []struct {
		status, remaining int
		retryAfter        string
		pause             int
	}{
		{200, 360, "", 0},
		{200, 359, "", 21},
		{200, 10, "", 60},
		{429, 0, "", 60},
		{429, 0, "7", 7},
		{429, 0, "999999", 600},
	} {
		r := newRig(t)
		grant := r.grant(r.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("RateLimit-Limit", "3600")
			w.Header().Set("RateLimit-Remaining", strconv.Itoa(c.remaining))
			w.Header().Set("RateLimit-Reset", strconv.FormatInt(r.clock.Now().Unix()+int64(3600-c.remaining), 10))
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.status)
		}), nil)
		grant.Budget.ReservePercent = 10
		client := r.client(grant)
		if _, err := r.get(client, "grant://api"); err != nil {
			t.Fatal(err)
		}
		pause := 0
		if _, err := r.get(client, "grant://api"); err != nil {
			pause = abi.ErrorFrom(err).RetryAfterSeconds
		}
		r.clock.Step(time.Duration(pause) * time.Second)
		if _, err := r.get(client, "grant://api"); err != nil || pause != c.pause {
			t.Errorf("%+v: paused for %d s, then %v", c, pause, err)
		}
	}
}

func TestARevisionThatTalksToAnotherServerPausesNoOther(t *testing.T) {
	r := newRig(t)
	running := r.client(r.grant(r.serve(func(http.ResponseWriter, *http.Request) {}), nil))
	onTrial := r.client(r.grant(r.serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }), nil))
	for _, client := range []*Client{onTrial, running} {
		if _, err := r.get(client, "grant://api"); err != nil {
			t.Error(err)
		}
	}
}

func TestOneFailedLoginStopsAGrantUntilTheCredentialChanges(t *testing.T) {
	r := newRig(t)
	password := "wrong"
	grant := r.grant(r.serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }),
		Basic{Username: fixed("user"), Password: func() (string, error) { return password, nil }})
	grant.StopOnUnauthorized = true
	for want, next := range []string{"wrong", "also wrong"} {
		password = next
		if res, err := r.get(r.client(grant), "grant://api"); err != nil || res.Status != http.StatusUnauthorized {
			t.Fatalf("got %+v, %v", res, err)
		}
		_, err := r.get(r.client(grant), "grant://api")
		r.wantError(err, abi.Unauthorized, "until the credentials change")
		r.wantRequests(int32(want + 1))
	}
}

func TestBadRepliesAreErrors(t *testing.T) {
	r := newRig(t)
	client := r.client(r.grant(r.serve(func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/endless":
			for req.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 64<<10))
			}
		case "/silent":
			<-req.Context().Done()
		default:
			panic(http.ErrAbortHandler)
		}
	}), nil))
	_, err := r.get(client, "grant://api/endless")
	r.wantError(err, abi.Failed, "over the limit of 1 MiB")
	_, err = r.get(client, "grant://api/broken")
	r.wantError(err, abi.Transient, "")
	client.limits.Timeout = time.Millisecond
	_, err = r.get(client, "grant://api/silent")
	r.wantError(err, abi.Transient, "no reply within 1ms")
}

func TestAPrivateAuthorityNeedsItsBundle(t *testing.T) {
	r := newRig(t)
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	grant := r.grant(server.URL, nil)
	_, err := r.get(r.client(grant), server.URL)
	r.wantError(err, abi.Misconfigured, "certificate")
	grant.CABundle = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if res, err := r.get(r.client(grant), server.URL); err != nil || res.Status != http.StatusNotFound {
		t.Errorf("got %+v, %v", res, err)
	}
}
