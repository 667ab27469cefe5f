package egress

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/sdk"
)

func TestTheStatusTextReachesThePlugin(t *testing.T) {
	r := newRig(t)
	for line, want := range map[string]string{
		"500 VM 100 already exists": "VM 100 already exists",
		"401 bad token " + token:    "bad token " + text.Masked,
		"404 not found":             "",
		"200":                       "",
	} {
		base := r.serve(func(w http.ResponseWriter, _ *http.Request) {
			// Package http writes only the usual texts.
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			fmt.Fprintf(conn, "HTTP/1.1 %s\r\nMotley-Status-Text: the server's own\r\nConnection: close\r\n\r\n", line)
			_ = conn.Close()
		})
		res, err := r.get(r.client(r.grant(base, Bearer{Token: fixed(token)})), base)
		if got := sdk.Response(res).StatusText(); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", line, got, err, want)
		}
	}
}
