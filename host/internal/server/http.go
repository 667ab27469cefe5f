package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
)

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	// No plugin or cloud can fail this: a restart would mend neither, and would stop the others.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", s.readiness())
	mux.Handle("GET /status", serveJSON(s.Report))
	mux.Handle("GET /routes", serveJSON(s.provider.Routes))
	mux.Handle("GET /history", serveJSON(s.provider.History))
	mux.Handle("GET /metrics", s.metrics.Handler(s.Report))
	return mux
}

// readiness passes after startPatience at the latest, so that no plugin keeps Cluster Autoscaler from starting.
// With ?plugins=all it waits for every plugin, so that a rolling update keeps the old pod until then.
func (s *Server) readiness() http.HandlerFunc {
	// A plugin that is added later must not make the pod unready again.
	var loaded atomic.Bool
	return func(w http.ResponseWriter, r *http.Request) {
		if s.manager.Loaded() {
			loaded.Store(true)
		}
		if !s.provider.Ready() || (r.URL.Query().Get("plugins") == "all" && !loaded.Load()) {
			http.Error(w, "plugins are loading", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func serveJSON[T any](get func() T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_ = json.NewEncoder(w).Encode(get()) // The client has gone.
	}
}
