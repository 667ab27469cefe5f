package hetznersim

import (
	"net/http"
	"net/http/httptest"
	"sync"
)

// Replay renders each reply of an unchanging cloud once, so that a benchmark does not measure the simulator.
func Replay(cloud http.Handler) http.Handler {
	var bodies sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, known := bodies.Load(r.RequestURI)
		if !known {
			reply := httptest.NewRecorder()
			cloud.ServeHTTP(reply, r)
			body, _ = bodies.LoadOrStore(r.RequestURI, reply.Body.Bytes())
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body.([]byte))
	})
}
