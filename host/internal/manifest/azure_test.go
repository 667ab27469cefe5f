package manifest

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/sim/loginsim"
)

func TestAzureTakesItsIdentityFromEitherSetOfVariables(t *testing.T) {
	for _, c := range []struct{ variables, sends string }{
		{"AZURE_CLIENT_SECRET", "client_secret="},
		{"ARM_CLIENT_SECRET", "client_secret="},
		{"AZURE_CLIENT_CERTIFICATE_PATH", "client_assertion=eyJ"},
		{"ARM_CLIENT_CERT_PATH", "client_assertion=eyJ"},
		{"AZURE_FEDERATED_TOKEN_FILE", "client_assertion=" + loginsim.FederatedToken},
		{"AZURE_FEDERATED_TOKEN_FILE ARM_CLIENT_SECRET", "client_secret="},
		{"AZURE_FEDERATED_TOKEN_FILE ARM_CLIENT_SECRET ARM_USE_WORKLOAD_IDENTITY_EXTENSION", "client_assertion=" + loginsim.FederatedToken},
	} {
		s := newSite(t)
		family, _, _ := strings.Cut(c.variables, "_")
		s.setenv("AZURE_AUTHORITY_HOST=SIM/")
		s.env[family+"_TENANT_ID"], s.env[family+"_CLIENT_ID"] = loginsim.Tenant, loginsim.User
		for name := range strings.FieldsSeq(c.variables) {
			s.env[name] = map[string]string{
				"SECRET": loginsim.Password + "\n", "EXTENSION": "True", "FILE": s.write("token", loginsim.FederatedToken+"\n"),
				"PATH": s.write("both.pem", strings.ReplaceAll(loginsim.Certificate("a")+loginsim.Key(), "\n", "\r\n")),
			}[name[strings.LastIndex(name, "_")+1:]]
		}
		s.load(api("azure: {}"), fromOperator)
		s.wantServed("grant://api/")
		if sent := s.sim.LastLogin(); !strings.Contains(sent, c.sends) || !strings.Contains(sent, url.QueryEscape("https://management.azure.com/.default")) || !s.spec.Configured {
			t.Errorf("%s: it sent %s", c.variables, sent)
		}
		s.sim.Revoke()
		s.sim.FailLogins(http.StatusBadRequest)
		s.wantError("grant://api/", abi.Unauthorized, "HTTP 400")
	}
}

func TestAzureTakesACertificateFromASecret(t *testing.T) {
	s := newSite(t)
	s.set("both.pem", loginsim.Key()+loginsim.Certificate("a"))
	s.set("tenant", strings.ToUpper(loginsim.Tenant)+"\n")
	s.load(api("azure: {authority: SIM, tenantID: {$secret: s/tenant}, clientID: motley, certificate: {$secret: s/both.pem}}"), fromConfigMap)
	s.wantServed("grant://api/")
	s.set("both.pem", loginsim.Certificate("without its key"))
	s.wantError("grant://api/", abi.Unauthorized, "the grant api: the login cannot start: the certificate is neither")
}

func TestAzuresURLAndScopeFollowTheCloud(t *testing.T) {
	s := newSite(t)
	s.setenv("ARM_CLOUD=AZURECHINACLOUD")
	s.load("http: [{name: api, azure: {}}]", fromOperator)
	if got := s.spec.Grants[0].URL.String(); got != "https://management.chinacloudapi.cn" {
		t.Errorf("the URL is %s", got)
	}
	for scope, want := range map[string]string{"": "https://management.chinacloudapi.cn/.default", "scope: api://mine/.default,": "api://mine/.default"} {
		s.load(api(strings.Replace(logins["azure"].keys, "authority", scope+"authority", 1)), fromOperator)
		s.wantServed("SIM/api/operations/1?api-version=1&$skiptoken=a%2Fb")
		if !strings.Contains(s.sim.LastLogin(), url.QueryEscape(want)) {
			t.Errorf("it sent %s", s.sim.LastLogin())
		}
	}
}

func TestManagedIdentityReachesTheMetadataServiceAndThePluginDoesNot(t *testing.T) {
	s := newSite(t)
	asked := make(chan string, 10)
	// Nothing is dialled: each connection is a pipe, whose other end answers here.
	s.gateway.Network = egress.Network{
		Resolve: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(host)}, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() {
				defer far.Close()
				req, err := http.ReadRequest(bufio.NewReader(far))
				if err != nil {
					return
				}
				asked <- fmt.Sprint(address, " ", req.FormValue("client_id"), req.FormValue("resource"), req.Header.Get("Authorization"))
				status := http.StatusOK
				if strings.HasSuffix(req.Header.Get("Authorization"), "-1") {
					status = http.StatusUnauthorized
				}
				body := fmt.Sprintf(`{"access_token": "%s%d", "expires_in": "86400", "token_type": "Bearer"}`, loginsim.TokenPrefix, len(asked))
				if address != "169.254.169.254:80" {
					body = req.Header.Get("Authorization")
				}
				fmt.Fprintf(far, "HTTP/1.1 %d \r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
			}()
			return near, nil
		},
	}
	s.setenv("ARM_USE_MANAGED_IDENTITY_EXTENSION=true", "ARM_USER_ASSIGNED_IDENTITY_ID=mine:")
	s.load("http: [{name: api, url: 'http://127.0.0.1', azure: {}}, {name: metadata, url: 'http://169.254.169.254', azure: {}}]", fromOperator)
	s.wantServed("grant://api/")
	s.wantError("grant://metadata/", abi.Misconfigured, "never reachable")
	close(asked)
	var got []string
	for request := range asked {
		got = append(got, request)
	}
	const login, call = "169.254.169.254:80 mine:https://management.azure.com", "127.0.0.1:80 Bearer " + loginsim.TokenPrefix
	if want := []string{login, call + "1", login, call + "3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAzuresIdentityMayStartWithAByteOrderMark(t *testing.T) {
	const mark = "\ufeff"
	for name, grant := range map[string]string{
		"ARM_CLIENT_SECRET": "azure: {}", "ARM_CLIENT_CERT_PATH": "azure: {}", "AZURE_FEDERATED_TOKEN_FILE": "azure: {}",
		"OWN_SECRET": "azure: {clientSecret: {$env: OWN_SECRET}}",
	} {
		s := newSite(t)
		s.setenv("AZURE_AUTHORITY_HOST=SIM/")
		s.env["ARM_TENANT_ID"], s.env["ARM_CLIENT_ID"] = mark+loginsim.Tenant, mark+loginsim.User
		s.env[name] = map[string]string{
			"SECRET": mark + loginsim.Password + "\r\n", "FILE": s.write("token", mark+loginsim.FederatedToken),
			"PATH": s.write("both.pem", mark+loginsim.Key()+loginsim.Certificate("a")),
		}[name[strings.LastIndex(name, "_")+1:]]
		s.load(api(grant), fromOperator)
		s.wantServed("grant://api/")
	}
}
