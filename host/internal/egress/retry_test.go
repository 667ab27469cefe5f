package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/motley/motley/sdk/abi"
)

func TestFailOverNeverRepeatsAChangeThatMayHaveArrived(t *testing.T) {
	for _, c := range []struct {
		fault, method string
		// reachesSecond is whether the first request does. Unless the first server is well, the next one always does.
		reachesSecond bool
	}{
		{"refuses", "GET", true}, {"refuses", "POST", true},
		{"drops", "GET", true}, {"drops", "POST", false},
		{"breaks off", "GET", true}, {"breaks off", "POST", false},
		{"503", "GET", true}, {"503", "POST", false},
		{"500", "GET", false},
	} {
		r := newRig(t)
		first := r.serve(func(w http.ResponseWriter, _ *http.Request) {
			switch c.fault {
			case "drops":
				panic(http.ErrAbortHandler)
			case "breaks off":
				w.Header().Set("Content-Length", "10")
			case "503":
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		second := r.serve(func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			fmt.Fprintf(w, "%s %s %t", req.RequestURI, body, req.Header.Get("Authorization") == "Bearer "+token)
		})
		var dialledFirst atomic.Int32
		dial := r.gateway.Network.Dial
		r.gateway.Network.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if "http://"+address == first {
				dialledFirst.Add(1)
				if c.fault == "refuses" {
					return nil, errors.New("connection refused")
				}
			}
			return dial(ctx, network, address)
		}
		grant := r.grant(first+"/one", Bearer{Token: fixed(token)})
		grant.Fallbacks = []*url.URL{r.grant(second+"/second", nil).URL}
		// Each request has a new client, as after a reload.
		reachesSecond := func(address string) bool {
			res, _ := r.client(grant).Do(t.Context(), abi.HTTPRequest{Method: c.method, URL: address}, []byte("body"))
			return string(res.Body) == "/second/a%2Fb?c=d body true"
		}
		if got := reachesSecond("grant://api/a%2Fb?c=d"); got != c.reachesSecond {
			t.Errorf("%+v: got %t", c, got)
		}
		if got := reachesSecond("grant://api/a%2Fb?c=d"); got != (c.fault != "500") || (got && dialledFirst.Load() != 1) {
			t.Errorf("%+v: the next request: %t, after %d connections to the first server", c, got, dialledFirst.Load())
		}
		if !reachesSecond(second+"/second/a%2Fb?c=d") || reachesSecond(first+"/one/a%2Fb?c=d") != c.reachesSecond {
			t.Errorf("%+v: a link does not go to the server that it names, and on from there", c)
		}
	}
}

func TestFailOverTriesEachURLOnce(t *testing.T) {
	r := newRig(t)
	base := r.serve(func(w http.ResponseWriter, req *http.Request) { http.Error(w, req.URL.Path, http.StatusBadGateway) })
	grant := r.grant(base+"/a", nil)
	grant.Fallbacks = []*url.URL{r.grant(base+"/b", nil).URL, r.grant(base+"/c", nil).URL}
	if res, err := r.get(r.client(grant), "grant://api/x"); err != nil || strings.TrimSpace(string(res.Body)) != "/c/x" {
		t.Errorf("got %s, %v", res.Body, err)
	}
	r.wantRequests(3)
}
