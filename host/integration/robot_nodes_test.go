package integration

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/hetznersim"
	"github.com/motley/motley/test/sim/robotsim"
)

func (r *hetznerRig) addRobot(password string) *robotsim.Robot {
	account := robotsim.New("#ws+user", "right", r.options.Clock.Now)
	api := httptest.NewServer(account)
	r.tb.Cleanup(api.Close)
	r.options.Bundled = append(r.options.Bundled, "robot")
	r.options.Env["ROBOT_ENDPOINT"], r.options.Env["ROBOT_USER"], r.options.Env["ROBOT_PASSWORD"] = api.URL, "#ws+user", password
	return account
}

func (r *hetznerRig) idleHour(nodes ...autoscaler.Node) {
	for range 60 {
		r.Clock.Step(50 * time.Second)
		r.Loop(nodes...)
	}
}

func TestRobotNodesAreDescribedAndNeverTakenForCloudServers(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{FirstID: 42}, "0:3:cx23:fsn1:a")
	account := r.addRobot("right")
	account.SetServers(
		robotsim.Server{Number: 42, Name: "db", Product: "AX42", DC: "FSN1-DC14"},
		robotsim.Server{Number: 43, Product: "EX44", DC: "HEL1-DC2", CancellationDate: "2031-03-31"},
	)
	nodes := []autoscaler.Node{
		{Name: "syself", ProviderID: "hcloud://bm-42"}, {Name: "db", ProviderID: "hrobot://42"}, {Name: "cancelled", ProviderID: "robot://43"},
		{Name: "given-up", ProviderID: "hrobot://44"}, hetznerRigNode(r.cloud.AddPoolServer("a")),
	}
	r.start().idleHour(nodes...)

	routes := r.Routes()
	for name, reason := range map[string]string{"syself": "AX42 in FSN1-DC14", "db": "AX42 in FSN1-DC14", "cancelled": "cancelled as of 2031-03-31", "given-up": "dedicated"} {
		if route := routes[name]; route.Plugin != "robot" || route.State != diagnose.Fixed || !strings.Contains(route.Reason, reason) {
			t.Errorf("%+v, want a fixed node with %q", route, reason)
		}
	}
	if routes["server-42"].Group != "a" {
		t.Errorf("the cloud server: %+v", routes["server-42"])
	}
	r.WantProblem("cancelled", "2031-03-31")
	r.WantProblem("given-up", "is gone")
	for _, dedicated := range nodes[:2] {
		if err := r.CA.Delete(t.Context(), "a", dedicated); err == nil {
			t.Errorf("deleting %s was accepted", dedicated.ProviderID)
		}
	}
	r.wantCount("DELETE /servers/{id}", 0)
	requests := account.Requests()
	if t.Logf("%d requests in an hour", len(requests)); len(requests) > 20 || strings.Count(strings.Join(requests, ""), "GET /server") != len(requests) {
		t.Errorf("requests: %q", requests)
	}
}

func TestRobotStopsAtOneFailedLoginUntilItChanges(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:3:cx23:fsn1:a")
	account := r.addRobot("wrong")
	account.SetServers(robotsim.Server{Number: 1, Product: "AX42"})
	node := autoscaler.Node{Name: "db", ProviderID: "hrobot://1"}
	r.start().idleHour(node)
	if requests := account.Requests(); len(requests) != 1 || r.Routes()["db"].State != diagnose.Fixed {
		t.Errorf("requests %q and route %+v, want one request and a fixed node", requests, r.Routes()["db"])
	}
	r.WantProblem("robot", "unauthorized")

	r.Write("robot.yaml", []byte(`{http: [{name: api, url: {$env: ROBOT_ENDPOINT}, stopOnUnauthorized: true,
  basic: {username: {$env: ROBOT_USER}, password: {$env: UNSET, $default: right}}}]}`))
	r.Await("the product to show", func() bool {
		r.Loop(node)
		return strings.Contains(r.Routes()["db"].Reason, "AX42")
	})
}

func TestRobotAndHetznerSendNothingWithoutCredentials(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{})
	account := r.addRobot("")
	r.options.Env["HCLOUD_TOKEN"] = ""
	r.start().Loop(autoscaler.Node{Name: "cloud", ProviderID: "hcloud://1"}, autoscaler.Node{Name: "dedicated", ProviderID: "hcloud://bm-1"})
	if routes := r.Routes(); routes["cloud"].Plugin != "hetzner" || routes["dedicated"].Plugin != "robot" || len(account.Requests()) > 0 || len(r.Report().Problems) > 0 {
		t.Errorf("routes %+v, requests %q, problems %+v", routes, account.Requests(), r.Report().Problems)
	}
	r.wantCount("", 0)
}
