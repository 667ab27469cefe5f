package integration

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/test/sim/hetznersim"
)

func TestTheHistoryHoldsNoSecret(t *testing.T) {
	const userData = "join --token the-clusters-join-token"
	r := newHetznerRig(t, hetznersim.Options{}, "0:3:cx23:fsn1:a")
	r.options.Env["HCLOUD_CLOUD_INIT"] = base64.StdEncoding.EncodeToString([]byte(userData))
	r.start().converge(1)
	r.cloud.Inject(hetznersim.Fault{Route: "DELETE /servers/{id}", Status: http.StatusForbidden, Code: "forbidden", Message: "no rights for " + hetznerRigToken})
	if err := r.CA.Delete(t.Context(), "a", r.nodes()[0]); err == nil {
		t.Fatal("the deletion was accepted")
	}
	history := r.Get("/history")
	if !strings.Contains(history, `"created"`) || !strings.Contains(history, "no rights for") ||
		strings.Contains(history, hetznerRigToken) || strings.Contains(history, "join-token") {
		t.Errorf("the history is %s", history)
	}
}
