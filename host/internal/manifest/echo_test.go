package manifest

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/trace"
	"github.com/motley/motley/sdk/abi"
)

// TestATokenIsMaskedWhereverTheAPIQuotesIt has an API that quotes the bare tokens of the last two logins.
func TestATokenIsMaskedWhereverTheAPIQuotesIt(t *testing.T) {
	for headers, sent := range map[string]string{
		"{Authorization: {field: token}}":          "%s",
		"{Authorization: {header: Authorization}}": "Bearer %s",
		"{Cookie: {header: set-cookie}}":           "lang=en; session=%s",
	} {
		s := newSite(t)
		var logins atomic.Int32
		token := func(n int32) string { return fmt.Sprintf("%d/hunter2+hunter2==", n) }
		address := s.serveTLS(func(w http.ResponseWriter, req *http.Request) {
			newest := token(logins.Load())
			switch got := req.Header.Get("Authorization") + req.Header.Get("Cookie"); {
			case req.URL.Path == "/login":
				newest = token(logins.Add(1))
				w.Header().Set("Authorization", "Bearer "+newest)
				w.Header()["Set-Cookie"] = []string{"lang=en; Path=/", "session=" + newest + "; HttpOnly"}
				fmt.Fprintf(w, `{"token": %q}`, newest)
			case got != fmt.Sprintf(sent, newest):
				t.Errorf("with %s the API got %q", headers, got)
			case req.URL.Path == "/api/moved":
				http.Redirect(w, req, "/elsewhere/"+url.QueryEscape(newest), http.StatusFound)
			default:
				fmt.Fprint(w, strings.ReplaceAll(newest, "/", `\/`), " ", token(max(logins.Load()-1, 1)))
			}
		})
		s.load(strings.ReplaceAll(api("login: {url: SIM/login, form: {password: {$secret: s/password}}, lifetime: 1h, headers: "+headers+"}"), "SIM", address), fromOperator)
		for range 2 {
			if got := s.wantServed("grant://api/"); got != "[masked] [masked]" {
				t.Errorf("with %s the plugin got %s", headers, got)
			}
			s.wantError("grant://api/moved", abi.Misconfigured, "no grant covers")
			s.clock.Step(time.Hour - 5*time.Second)
		}
		s.wantCount("logins", int(logins.Load()), 2)
	}
}

func TestLoginsAreTracedWithoutTheirSecrets(t *testing.T) {
	forEachLogin(t, func(s *site, _ string, store func(string)) {
		if got := s.spec.Grants[0].Describe().Credential; !strings.HasSuffix(got, " at "+strings.TrimPrefix(s.sim.URL, "https://")) {
			s.Errorf("%q does not say where the secret goes", got)
		}
		var log strings.Builder
		s.client.Trace(trace.New(slog.New(slog.NewTextHandler(&log, nil)), nil).Log)
		s.wantServed("grant://api/")
		store("hunter2&hunter2/hunter2")
		s.wantError("grant://api/", abi.Unauthorized, "HTTP 401")
		want := `(?s)"login request" method=POST url=https://\S+ status=20.*"plugin request".*"login request" method=POST url=\S+ status=401 reply="invalid_client`
		if !regexp.MustCompile(want).MatchString(log.String()) {
			s.Errorf("the trace is:\n%s", &log)
		}
		s.wantNoSecret(log.String())
	})
}
