package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/test/harness/tinywasm"
)

// acme is a tiny plugin with one group of one machine.
func acme(version string, otherwise ...string) []byte {
	answers := map[string]string{
		"describe": `{"abi":1,"name":"acme","version":"` + version + `","prefixes":["acme://"]}`,
		"claim":    `{"claimed":true,"reason":"version ` + version + `"}`,
		"groups":   `{"groups":[{"name":"small","maxSize":5,"instances":[{"id":"acme://7"}],"template":{"capacity":{"cpu":"2","memory":"4Gi"}}}]}`,
	}
	for i := 0; i < len(otherwise); i += 2 {
		answers[otherwise[i]] = otherwise[i+1]
	}
	return tinywasm.Answering("describe", answers["describe"], "claim", answers["claim"], "groups", answers["groups"]).Bytes()
}

var acmeNode = node("n7", "acme://7")

func zstdOf(tb testing.TB, data []byte) []byte {
	encoder, err := zstd.NewWriter(nil)
	must(tb, err)
	return encoder.EncodeAll(data, nil)
}

// badUpdate is a way to spoil the plugin acme, as the files that replace its good ones.
type badUpdate struct {
	cause string
	files map[string][]byte
}

func badUpdates(t *testing.T) []badUpdate {
	module := func(cause string, wasm []byte) badUpdate {
		return badUpdate{cause, map[string][]byte{"acme.wasm.zst": zstdOf(t, wasm)}}
	}
	manifest := func(cause, written string) badUpdate {
		return badUpdate{cause, map[string][]byte{"acme.wasm.zst": zstdOf(t, acme("2")), "plugin.yaml": []byte(written)}}
	}
	packed := zstdOf(t, acme("2"))
	needy := tinywasm.Answering("describe", "{}", "claim", "{}")
	needy.Imports[0].Name = "open_socket"
	return []badUpdate{
		{"truncated", map[string][]byte{"acme.wasm.zst": packed[:len(packed)/2]}},
		module("ends too early", acme("2")[:200]),
		module("holds no WebAssembly", []byte("#!/bin/sh")),
		module("more than the limit of 64 MiB", make([]byte, pack.LargestModule+1)),
		module("ABI 2", acme("2", "describe", `{"abi":2}`)),
		module(`imports "open_socket"`, needy.Bytes()),
		module("does not export a function claim", tinywasm.Answering("describe", `{"abi":1}`).Bytes()),
		module(`it failed on node "n7"`, acme("2", "claim", "oops")),
		module("listing its groups failed", acme("2", "groups", "oops")),
		module(`"acme://7" became "7"`, acme("2", "claim", `{"claimed":true,"instance":"7"}`)),
		module(`"acme://7" became "acme:///7"`, acme("2", "groups", `{"groups":[{"name":"small","instances":[{"id":"acme:///7"}]}]}`)),
		manifest("but the manifest's sha256 is", "sha256: "+strings.Repeat("f", 64)),
		manifest("line 2", "order: 1\n  config: ["),
		manifest(`unknown key "oder"`, "oder: 1"),
	}
}

func wantAcmeServes(t *testing.T, h *hosttest.Host, version string) {
	t.Helper()
	if got := h.Loop(acmeNode).Nodes["n7"].ID; got != "acme/small" {
		t.Errorf("the node is in the group %q", got)
	}
	wantRoute(t, h, "n7", "acme", diagnose.Managed, "version "+version)
}

// listingServer serves a listing for the faulty plugin to pass on, or a 503 if its answer is nil.
type listingServer struct {
	URL           string
	answer        atomic.Pointer[string]
	authorization atomic.Value
}

func newListingServer(t *testing.T, answer string) *listingServer {
	s := &listingServer{}
	s.answer.Store(&answer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.authorization.Store(r.Header.Get("Authorization"))
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		if answer := s.answer.Load(); answer != nil {
			fmt.Fprint(w, *answer)
		} else {
			http.Error(w, `{"kind": "transient", "message": "down for maintenance"}`, http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}
