package loginsim

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// FederatedToken is the service account's token that Entra ID accepts for workload identity.
const FederatedToken = "a-projected-service-account-token"

var accountKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// Key returns the account's private key as PEM.
func Key() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(accountKey())}))
}

// Certificate returns a certificate for Key with this common name, as PEM.
func Certificate(name string) string {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = name
	der, err := x509.CreateCertificate(rand.Reader, template, template, &accountKey().PublicKey, accountKey())
	if err != nil {
		panic(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// KeyFile returns a Google service account's key file.
func (s *Server) KeyFile() string {
	return fmt.Sprintf(`{"type": "service_account", "client_email": %q, "private_key": %q, "token_uri": "%s/google/token"}`, User, Key(), s.URL)
}

func (s *Server) signed(assertion string, req *http.Request) bool {
	_, err := jwt.Parse(assertion, func(*jwt.Token) (any, error) { return &accountKey().PublicKey, nil }, jwt.WithIssuer(User), jwt.WithAudience(s.URL+req.URL.Path))
	return err == nil
}

func (s *Server) bearer(w http.ResponseWriter) bool {
	_, err := fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": %.0f}`, s.issue(), Lifetime.Seconds())
	return err == nil
}

func (s *Server) clientCredentials(w http.ResponseWriter, req *http.Request, _ []byte) bool {
	user, password, _ := req.BasicAuth()
	return req.FormValue("grant_type") == "client_credentials" && user == User && password == url.QueryEscape(Password) && s.bearer(w)
}

func (s *Server) serviceAccount(w http.ResponseWriter, req *http.Request, _ []byte) bool {
	return req.FormValue("grant_type") == "urn:ietf:params:oauth:grant-type:jwt-bearer" && s.signed(req.FormValue("assertion"), req) && s.bearer(w)
}

func (s *Server) entraDiscovery(w http.ResponseWriter, _ *http.Request) {
	base := s.URL + "/" + Tenant
	reply(w, map[string]string{"issuer": base + "/v2.0", "token_endpoint": base + "/oauth2/v2.0/token", "authorization_endpoint": base + "/oauth2/v2.0/authorize"})
}

func (s *Server) entra(w http.ResponseWriter, req *http.Request, _ []byte) bool {
	assertion := req.FormValue("client_assertion")
	proven := req.FormValue("client_secret") == Password || assertion == FederatedToken || s.signed(assertion, req)
	return req.FormValue("client_id") == User && strings.Contains(req.FormValue("scope"), "/.default") && proven && s.bearer(w)
}

// keystone lists compute and image in the regions one and two, at /api/REGION/INTERFACE/SERVICE.
func (s *Server) keystone(w http.ResponseWriter, _ *http.Request, body []byte) bool {
	var request struct {
		Auth struct {
			Identity struct {
				Password    struct{ User struct{ Password string } }
				Application struct{ Secret string } `json:"application_credential"`
			}
		}
	}
	if json.Unmarshal(body, &request) != nil || request.Auth.Identity.Password.User.Password+request.Auth.Identity.Application.Secret != Password {
		return false
	}
	var catalog []string
	for _, service := range []string{"compute", "image"} {
		var endpoints []string
		for _, region := range []string{"one", "two"} {
			for _, face := range []string{"public", "internal"} {
				endpoints = append(endpoints, fmt.Sprintf(`{"region": %q, "interface": %q, "url": "%s/api/%[1]s/%[2]s/%[4]s"}`, region, face, s.URL, service))
			}
		}
		catalog = append(catalog, fmt.Sprintf(`{"type": %q, "endpoints": [%s]}`, service, strings.Join(endpoints, ",")))
	}
	w.Header().Set("X-Subject-Token", s.issue())
	w.WriteHeader(http.StatusCreated)
	// The library reads the time against the system's clock.
	fmt.Fprintf(w, `{"token": {"expires_at": %q, "catalog": [%s]}}`, time.Now().Add(Lifetime).UTC().Format("2006-01-02T15:04:05.000000Z"), strings.Join(catalog, ","))
	return true
}

// session answers basic authentication as vCenter does, and a JSON body as Redfish does.
func (s *Server) session(w http.ResponseWriter, req *http.Request, body []byte) bool {
	if user, password, ok := req.BasicAuth(); ok {
		return user == User && password == Password && reply(w, s.issue())
	}
	var sent struct{ UserName, Password string }
	if json.Unmarshal(body, &sent) != nil || sent.UserName != User || sent.Password != Password {
		return false
	}
	w.Header().Set("X-Auth-Token", s.issue())
	return true
}

func (s *Server) ticket(w http.ResponseWriter, req *http.Request, _ []byte) bool {
	if req.FormValue("username") != User || req.FormValue("password") != Password {
		return false
	}
	ticket := s.issue()
	return reply(w, map[string]map[string]string{"data": {"ticket": ticket, "CSRFPreventionToken": csrfFor(ticket)}})
}

func csrfFor(ticket string) string { return strings.ToLower(ticket) }
