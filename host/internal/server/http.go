package server

import (
	"encoding/json"
	"fmt"
	"net/http"
)

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	// No plugin or cloud can fail this: a restart would mend neither, and would stop the others.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.provider.Ready() {
			http.Error(w, "plugins are loading", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.Handle("GET /status", serveJSON(s.Report))
	mux.Handle("GET /routes", serveJSON(s.provider.Routes))
	mux.Handle("GET /metrics", s.metrics.Handler(s.Report))
	return mux
}

func serveJSON[T any](get func() T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_ = json.NewEncoder(w).Encode(get()) // The client has gone.
	}
}
