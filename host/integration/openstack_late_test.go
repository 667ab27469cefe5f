package integration

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/openstacksim"
)

func TestAnOpenStackOrderThatArrivesAfterItsRepeatIsReportedAndKept(t *testing.T) {
	t.Parallel()
	cloud := openstacksim.New(openstacksim.Options{})
	r := simulatedOpenStackRig(t, cloud, "late")
	r.start(r.openrc(), "", "name: plain")
	deliver := make(chan func(), 1)
	cloud.Intercept(func(w http.ResponseWriter, req *http.Request, nova http.Handler) {
		if req.Method != http.MethodPost || req.URL.Path != "/compute/v2.1/servers" {
			nova.ServeHTTP(w, req)
			return
		}
		cloud.Intercept(nil)
		body, _ := io.ReadAll(req.Body)
		late := req.Clone(t.Context())
		late.Body = io.NopCloser(bytes.NewReader(body))
		deliver <- func() { nova.ServeHTTP(httptest.NewRecorder(), late) }
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	must(t, r.CA.Increase(t.Context(), "plain", 1))
	nodes := openstackNodes(r.awaitSize("plain", 1))

	(<-deliver)()
	r.LoopUntil("the second server", 12, func(v autoscaler.View) bool { return len(v.Groups["plain"].Instances) == 2 }, nodes...)
	both := cloud.Servers()
	r.WantProblem(both[0].ID, both[1].ID, "are both named")
	if err := r.CA.Delete(t.Context(), "plain", autoscaler.FakeNode(both[1].ProviderID())); err == nil {
		t.Error("the guard let a machine go that has a Node's name")
	}
	r.Loop(nodes...)
	if left := cloud.Servers(); len(left) != 2 || left[0].Deleting || left[1].Deleting {
		t.Errorf("the servers are %+v", left)
	}
}
