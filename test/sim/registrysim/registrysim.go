// Package registrysim serves go-containerregistry's OCI registry on loopback, and makes it lie, lag and fail on demand.
package registrysim

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

// The one account, and the token that it earns.
const (
	Username = "robot"
	Password = "pull-password-1234"
	Token    = "pull-token-5678"
)

// Options never change while a registry runs.
type Options struct {
	// TLS serves a certificate for 127.0.0.1, example.com and *.example.com.
	TLS bool
	// Referrers turns on the API of that name. Clients otherwise keep the list under a tag.
	Referrers bool
}

// Behaviour is how a registry answers. The zero value is an open registry that works.
type Behaviour struct {
	// Login is "", "basic" or "token".
	Login string
	// Realm is where tokens are had. By default it is the registry's own /token.
	Realm string
	// RedirectBlobs sends a blob's download to this URL, followed by /storage and the blob's path.
	RedirectBlobs string
	// Down answers 503, and Hang nothing at all.
	Down, Hang bool
	// Echo fails, and quotes the request's credential.
	Echo bool
	// Tamper may change the body of a GET whose path contains TamperWith. The headers stay, but for the length.
	TamperWith string
	Tamper     func(body []byte) []byte
}

// Registry keeps what is pushed in memory.
type Registry struct {
	// Host is its address with the port, and CA its certificate.
	Host, CA string

	real   http.Handler
	server *httptest.Server

	mu        sync.Mutex
	behaviour Behaviour
	// changed is closed by Set, and ends the requests that hang.
	changed  chan struct{}
	requests []string
}

// New starts a registry that stops when the test ends.
func New(tb testing.TB, opts Options) *Registry {
	quiet := log.New(io.Discard, "", 0)
	r := &Registry{real: registry.New(registry.Logger(quiet), registry.WithReferrersSupport(opts.Referrers)), changed: make(chan struct{})}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	r.server.Config.ErrorLog = quiet
	if opts.TLS {
		r.server.StartTLS()
		r.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw}))
	} else {
		r.server.Start()
	}
	r.Host = r.server.Listener.Addr().String()
	tb.Cleanup(r.Close)
	return r
}

// Close makes the registry refuse connections.
func (r *Registry) Close() {
	r.Set(Behaviour{Down: true})
	r.server.Close()
}

// Set replaces the behaviour, also for the requests that hang.
func (r *Registry) Set(b Behaviour) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.changed)
	r.behaviour, r.changed = b, make(chan struct{})
}

// Requests returns those since the last call, as "METHOD HOST/PATH", followed by " +credential" if they had one.
func (r *Registry) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests := r.requests
	r.requests = nil
	return requests
}

// Put stores a manifest or a blob behind the back of any Behaviour. path is such as /v2/NAME/manifests/TAG.
func (r *Registry) Put(tb testing.TB, path, contentType string, body []byte) {
	tb.Helper()
	req := httptest.NewRequest(http.MethodPut, path, bytes.NewReader(body))
	if repository, digest, isBlob := strings.Cut(path, "/blobs/"); isBlob {
		req = httptest.NewRequest(http.MethodPost, repository+"/blobs/uploads/?digest="+digest, bytes.NewReader(body))
	}
	req.Header.Set("Content-Type", contentType)
	reply := httptest.NewRecorder()
	r.real.ServeHTTP(reply, req)
	if reply.Code != http.StatusCreated {
		tb.Fatalf("%s: %d %s", path, reply.Code, reply.Body)
	}
}

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	line := req.Method + " " + req.Host + req.URL.Path
	if req.Header.Get("Authorization") != "" {
		line += " +credential"
	}
	r.mu.Lock()
	r.requests = append(r.requests, line)
	b, changed := r.behaviour, r.changed
	r.mu.Unlock()

	stored, inStorage := strings.CutPrefix(req.URL.Path, "/storage")
	switch {
	case b.Hang:
		select {
		case <-changed:
			r.serve(w, req)
		case <-req.Context().Done():
		}
	case b.Down:
		fail(w, http.StatusServiceUnavailable, "down for maintenance")
	case inStorage:
		req.URL.Path = stored
		r.real.ServeHTTP(w, req)
	case req.URL.Path == "/token" && hasPassword(req):
		fmt.Fprintf(w, `{"token": %q}`, Token)
	case !b.admits(req):
		b.challenge(w, req)
	case b.Echo && req.Method != http.MethodHead:
		fail(w, http.StatusUnprocessableEntity, "\\u001b[2J cannot handle "+req.Header.Get("Authorization")+" of "+Password)
	case req.Method == http.MethodGet && b.RedirectBlobs != "" && strings.Contains(req.URL.Path, "/blobs/"):
		http.Redirect(w, req, b.RedirectBlobs+"/storage"+req.URL.Path+"?signature="+Token+"-for-storage", http.StatusTemporaryRedirect)
	case req.Method == http.MethodGet && b.Tamper != nil && strings.Contains(req.URL.Path, b.TamperWith):
		r.tamper(w, req, b.Tamper)
	default:
		r.real.ServeHTTP(w, req)
	}
}

func (r *Registry) tamper(w http.ResponseWriter, req *http.Request, change func([]byte) []byte) {
	honest := httptest.NewRecorder()
	r.real.ServeHTTP(honest, req)
	maps.Copy(w.Header(), honest.Header())
	w.Header().Del("Content-Length")
	w.WriteHeader(honest.Code)
	_ = http.NewResponseController(w).Flush() // So that no length gives the lie away.
	_, _ = w.Write(change(slices.Clone(honest.Body.Bytes())))
}

func hasPassword(req *http.Request) bool {
	username, password, _ := req.BasicAuth()
	return username == Username && password == Password
}

func (b Behaviour) admits(req *http.Request) bool {
	return b.Login == "" || (b.Login == "basic" && hasPassword(req)) || (b.Login == "token" && req.Header.Get("Authorization") == "Bearer "+Token)
}

func (b Behaviour) challenge(w http.ResponseWriter, req *http.Request) {
	own := "http://" + req.Host + "/token"
	if req.TLS != nil {
		own = "https://" + req.Host + "/token"
	}
	w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm=%q,service="registrysim"`, cmp.Or(b.Realm, own)))
	if b.Login == "basic" {
		w.Header().Set("WWW-Authenticate", `Basic realm="registrysim"`)
	}
	fail(w, http.StatusUnauthorized, "authentication required")
}

func fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors": [{"code": "UNKNOWN", "message": "%s"}]}`, message)
}
