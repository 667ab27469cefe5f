package openstacksim

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
)

// Replay renders each reply of an unchanging cloud once, so that a benchmark does not measure the simulator.
func Replay() Interceptor {
	var replies sync.Map
	return func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		stored, known := replies.Load(r.RequestURI)
		if !known {
			rendered := httptest.NewRecorder()
			cloud.ServeHTTP(rendered, r)
			stored, _ = replies.LoadOrStore(r.RequestURI, rendered)
		}
		reply := stored.(*httptest.ResponseRecorder)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}
}
