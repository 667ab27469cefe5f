// Package loginsim is a server that logs clients in as OAuth 2.0, Google, Microsoft Entra ID, Keystone,
// vCenter and Proxmox do, with an API that takes its tokens. It quotes whatever it is sent, so that tests can look for leaks.
package loginsim

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// The one account that the server knows.
const (
	User     = "motley"
	Password = "correct horse&battery/staple"
	Tenant   = "72f988bf-0000-4000-8000-2d7cd011db47"
	// Lifetime is how long a token is valid.
	Lifetime = time.Hour
	// TokenPrefix starts every token.
	TokenPrefix = "issued-token-"
)

// Server is safe for concurrent use.
type Server struct {
	URL string
	// CA is the PEM certificate to trust. It is valid for 127.0.0.1 and example.com.
	CA string

	now func() time.Time

	mu       sync.Mutex
	issued   map[string]time.Time
	counts   Counts
	failWith int
	garbled  string
	last     []byte
}

// Counts is what the server has seen.
type Counts struct {
	// Requests counts all of them, and Attempts those that carried a secret to a login.
	Requests, Attempts, Tokens int
	// Served and Refused count the API's answers.
	Served, Refused int
}

// New starts a server whose tokens expire by the given clock. api answers below /api/ once the token is checked;
// nil stands for one that quotes the request's URI and headers.
func New(t testing.TB, now func() time.Time, api http.Handler) *Server {
	s := &Server{now: now, issued: map[string]time.Time{}}
	if api == nil {
		api = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.RequestURI, " ", req.Header) })
	}
	mux := http.NewServeMux()
	mux.Handle("POST /oauth2/token", s.login(s.clientCredentials))
	mux.Handle("POST /google/token", s.login(s.serviceAccount))
	mux.HandleFunc("GET /"+Tenant+"/v2.0/.well-known/openid-configuration", s.entraDiscovery)
	mux.Handle("POST /"+Tenant+"/oauth2/v2.0/token", s.login(s.entra))
	mux.Handle("POST /identity/v3/auth/tokens", s.login(s.keystone))
	mux.Handle("POST /session", s.login(s.session))
	mux.Handle("POST /access/ticket", s.login(s.ticket))
	mux.Handle("/api/", s.guard(api))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.locked(func() { s.counts.Requests++ })
		mux.ServeHTTP(w, req)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	s.URL, s.CA = server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return s
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Counts returns the counts so far.
func (s *Server) Counts() (counts Counts) {
	s.locked(func() { counts = s.counts })
	return counts
}

// LastLogin returns the body of the last attempt.
func (s *Server) LastLogin() (body string) {
	s.locked(func() { body = string(s.last) })
	return body
}

// Revoke ends every token.
func (s *Server) Revoke() { s.locked(func() { clear(s.issued) }) }

// FailLogins has logins answered with this status, until it is called with 0.
func (s *Server) FailLogins(status int) { s.locked(func() { s.failWith = status }) }

// Garble has logins answered with success and this body.
func (s *Server) Garble(body string) { s.locked(func() { s.garbled = body }) }

// login takes a function that answers if the secret is right, and reports whether it was.
func (s *Server) login(answer func(w http.ResponseWriter, req *http.Request, body []byte) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(strings.NewReader(string(body)))
		var status int
		var garbled string
		s.locked(func() {
			s.counts.Attempts++
			s.last, status, garbled = body, s.failWith, s.garbled
		})
		w.Header().Set("Content-Type", "application/json")
		if garbled != "" {
			if strings.HasPrefix(req.URL.Path, "/identity") {
				w.WriteHeader(http.StatusCreated)
			}
			fmt.Fprint(w, garbled)
			return
		}
		if status == 0 && answer(w, req, body) {
			return
		}
		if status == 0 {
			status = http.StatusUnauthorized
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, "invalid_client: %s %s", req.Header.Get("Authorization"), body)
	}
}

func (s *Server) issue() string {
	token := TokenPrefix + rand.Text()
	s.locked(func() { s.issued[token], s.counts.Tokens = s.now().Add(Lifetime), s.counts.Tokens+1 })
	return token
}

func (s *Server) guard(api http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		token := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ") + req.Header.Get("X-Auth-Token") + req.Header.Get("Vmware-Api-Session-Id")
		if cookie, err := req.Cookie("PVEAuthCookie"); err == nil && req.Header.Get("CSRFPreventionToken") == csrfFor(cookie.Value) {
			token = cookie.Value
		}
		var valid bool
		s.locked(func() {
			valid = s.now().Before(s.issued[token]) && !strings.HasSuffix(req.URL.Path, "/forbidden")
			if valid {
				s.counts.Served++
			} else {
				s.counts.Refused++
			}
		})
		if !valid {
			http.Error(w, fmt.Sprint("no such token in ", req.Header), http.StatusUnauthorized)
			return
		}
		api.ServeHTTP(w, req)
	}
}

func reply(w http.ResponseWriter, body any) bool { return json.NewEncoder(w).Encode(body) == nil }
