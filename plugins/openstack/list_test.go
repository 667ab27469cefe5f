package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/openstacksim"
)

func TestListKeepsClustersAndPoolsApart(t *testing.T) {
	for _, ignoresFilters := range []bool{false, true} {
		r := newRig(t, openstacksim.Options{PageSize: 2, IgnoresFilters: ignoresFilters})
		for i := range 5 {
			r.cloud.Add(fmt.Sprint("a-", i), ours, inPoolA)
		}
		r.cloud.Add("theirs", "motley-cluster=test2", inPoolA)
		r.cloud.Add("untagged")
		orphan, torn := r.cloud.Add("orphan", ours, "motley-pool=removed"), r.cloud.Add("torn", ours, inPoolA, "motley-pool=b")

		listing := r.list()
		if len(listing.Groups[0].Instances) != 5 || len(listing.Fixed) != 2 || listing.Fixed[0].ID != instanceID(orphan) || listing.Fixed[1].ID != instanceID(torn) ||
			len(listing.Warnings) != 1 || !strings.Contains(listing.Warnings[0].Cause, `"removed"`) {
			t.Errorf("with filters ignored (%v): %+v", ignoresFilters, listing)
		}
	}
}

func TestStates(t *testing.T) {
	failed := func(code int, message string) func(*openstacksim.Server) {
		return func(s *openstacksim.Server) {
			s.Status, s.Launched, s.Fault = "ERROR", false, &openstacksim.Fault{Code: code, Message: message}
		}
	}
	for name, test := range map[string]struct {
		edit   func(*openstacksim.Server)
		state  sdk.State
		kind   sdk.Kind
		pinned bool
	}{
		"building":          {func(s *openstacksim.Server) { s.Status = "BUILD" }, sdk.Creating, "", false},
		"stopped":           {func(s *openstacksim.Server) { s.Status = "SHUTOFF" }, sdk.Running, "", false},
		"active, deleting":  {func(s *openstacksim.Server) { s.Deleting = true }, sdk.Deleting, "", false},
		"soft-deleted":      {func(s *openstacksim.Server) { s.Status = "SOFT_DELETED" }, sdk.Deleting, "", false},
		"locked":            {func(s *openstacksim.Server) { s.Locked = true }, sdk.Running, "", true},
		"migration failed":  {func(s *openstacksim.Server) { failed(500, "No valid host was found. ")(s); s.Launched = true }, sdk.Running, "", false},
		"no host":           {failed(500, "No valid host was found. There are not enough hosts available."), sdk.Creating, sdk.SoldOut, false},
		"every host failed": {failed(500, "Exceeded maximum number of retries. Exhausted all hosts available"), sdk.Creating, sdk.SoldOut, false},
		"late quota":        {failed(413, "TooManyInstances"), sdk.Creating, sdk.OverQuota, false},
		"late limit":        {failed(500, "ProjectOverLimit"), sdk.Creating, sdk.OverQuota, false},
		"volume quota":      {failed(500, "Build of instance x aborted: VolumeSizeExceedsAvailableQuota"), sdk.Creating, sdk.OverQuota, false},
		"small disk":        {failed(500, "Build of instance x aborted: Flavor's disk is too small for requested image."), sdk.Creating, sdk.Misconfigured, false},
		"no fault yet":      {failed(0, ""), sdk.Creating, "", false},
		"another fault":     {failed(500, "libvirtError"), sdk.Creating, sdk.Failed, false},
	} {
		r := newRig(t, openstacksim.Options{Lag: 9})
		r.cloud.Change(r.cloud.Add("a-1", ours, inPoolA), test.edit)
		got, kind := r.list().Groups[0].Instances[0], sdk.Kind("")
		if got.Error != nil {
			kind = got.Error.Kind
		}
		if got.State != test.state || kind != test.kind || got.Pinned != test.pinned {
			t.Errorf("%s: %+v with the error %q", name, got, kind)
		}
	}
}

func TestFaultsThatTheListLacksAreReadOnceAndAFewAtATime(t *testing.T) {
	r := newRig(t, openstacksim.Options{}, `"flavor": "fits-nowhere"`)
	r.cloud.Cores = 30
	for i := range 30 {
		_, err := r.Create(r.ctx, sdk.CreateRequest{Group: "b", Name: fmt.Sprint("b-", i)})
		wantError(t, err, "", "")
	}
	for _, want := range []int{20, 30, 30} {
		soldOut := 0
		for _, instance := range r.list().Groups[1].Instances {
			if instance.Error != nil && instance.Error.Kind == sdk.SoldOut {
				soldOut++
			}
		}
		if reads := r.cloud.Count("GET /compute/v2.1/servers/{id}"); soldOut != want || reads != want {
			t.Errorf("%d servers are sold out after %d reads, want %d of each", soldOut, reads, want)
		}
	}
}

func TestTheYoungerOfTwoServersWithOneNameFails(t *testing.T) {
	r := newRig(t, openstacksim.Options{})
	older := r.cloud.Add("a-1", ours, inPoolA)
	r.cloud.Add("a-1", ours, inPoolA)
	if got := r.list().Groups[0].Instances; got[0].ID != instanceID(older) || got[0].Error != nil || got[1].Error == nil {
		t.Errorf("%+v", got)
	}
}

func TestAPageCutShortByANewServerIsNotTheLast(t *testing.T) {
	r := newRig(t, openstacksim.Options{PageSize: 2, Lag: 9})
	for i := range 3 {
		r.cloud.Add(fmt.Sprint("old-", i), ours, inPoolA)
	}
	_, err := r.create("a")
	wantError(t, err, "", "")
	r.cloud.Intercept(func(w http.ResponseWriter, req *http.Request, cloud http.Handler) {
		if !strings.HasSuffix(req.URL.Path, "/servers/detail") || req.URL.Query().Has("marker") {
			cloud.ServeHTTP(w, req)
			return
		}
		full := httptest.NewRecorder()
		cloud.ServeHTTP(full, req)
		var page struct{ Servers []json.RawMessage }
		wantError(t, json.Unmarshal(full.Body.Bytes(), &page), "", "")
		w.Header().Set(versionHeader, microversion)
		fmt.Fprintf(w, `{"servers": [%s]}`, page.Servers[0])
	})
	if got := r.list().Groups[0].Instances; len(got) != 4 {
		t.Errorf("%+v", got)
	}
}

func TestAListingIsWholeOrAnError(t *testing.T) {
	endless := `{"servers": [{"id": "` + someID + `"}], "servers_links": [{"rel": "next"}]}`
	for body, status := range map[string]int{
		`{}`: 200, `<html>`: 200, `{"servers": [{}]}`: 200, `{"servers": [`: 200, endless: 200, `down`: 503,
		`{"badRequest": {"message": "marker [x] not found"}}`: 400,
	} {
		r := newRig(t, openstacksim.Options{})
		r.answer("GET /compute/v2.1/servers", status, body)
		if listing, err := r.List(r.ctx); err == nil {
			t.Errorf("%s gives %+v", body, listing)
		}
	}
}

func TestTemplate(t *testing.T) {
	r := newRig(t, openstacksim.Options{PageSize: 2},
		`"flavor": 7, "image": "arm", "zone": "Zone 1", "bootVolume": {"size": "100Gi"}, "capacity": {"nvidia.com/gpu": 1}, "taints": ["gpu:NoSchedule", "gpu:Never"]`)
	r.cloud.Flavors = append(r.cloud.Flavors, openstacksim.Flavor{ID: "7", Name: "two words", VCPUs: 8, RAM: 10000})
	r.cloud.Images = append(r.cloud.Images, openstacksim.Image{ID: someID, Name: "arm", Status: "active", Architecture: "aarch64"})
	want := &sdk.Template{
		Capacity:    map[string]string{"cpu": "8", "memory": "10000Mi", storage: "102400Mi", "nvidia.com/gpu": "1"},
		Allocatable: map[string]string{"memory": "9300Mi", storage: "87040Mi"},
		Labels: map[string]string{
			"kubernetes.io/arch": "arm64", "node.kubernetes.io/instance-type": "7", "beta.kubernetes.io/instance-type": "7",
			"topology.kubernetes.io/region": "RegionOne", "topology.kubernetes.io/zone": "Zone-1",
		},
		Taints: []sdk.Taint{{Key: "gpu", Effect: "NoSchedule"}}, OptionalLabels: []string{cinderZoneLabel},
	}
	got := r.list().Groups[1]
	if !reflect.DeepEqual(got.Template, want) || got.CannotGrow != nil || len(got.Warnings) != 1 || !strings.HasPrefix(got.Warnings[0].Cause, "taints[1] is ignored") {
		t.Errorf("the group is %+v, with the template %+v", got, got.Template)
	}
}

func TestABadPoolCostsOnlyItself(t *testing.T) {
	for members, cause := range map[string]string{
		`"flavor": "", "networks": []`:      "flavor is not set; networks is not set",
		`"userData": " "`:                   "userData is not set",
		`"name": "a/b"`:                     "its name cannot go into a server's tag",
		`"bootVolume": {"size": "lots"}`:    `bootVolume.size "lots"`,
		`"serverGroup": "spread"`:           `serverGroup "spread" is not an ID`,
		`"flavor": "huge"`:                  `flavor "huge": the project has none`,
		`"image": "twice"`:                  `image "twice": the project has several`,
		`"image": "large"`:                  "needs a disk of 40 GiB",
		`"image": "` + someID + `"`:         "is deactivated",
		`"networks": {"uuid": "misshapen"}`: "misshapen",
		`"userData": "` + strings.Repeat("x", mostUserData+1) + `"`: "Nova takes at most 49149",
	} {
		r := newRig(t, openstacksim.Options{}, members)
		r.cloud.Images = append(r.cloud.Images,
			openstacksim.Image{Name: "twice", Status: "active"}, openstacksim.Image{Name: "twice", Status: "active"},
			openstacksim.Image{Name: "large", Status: "active", MinDisk: 40}, openstacksim.Image{ID: someID, Status: "deactivated"})
		groups := r.list().Groups
		if bad := groups[1]; groups[0].CannotGrow != nil || bad.CannotGrow == nil || !strings.Contains(bad.CannotGrow.Cause, cause) || len(bad.Warnings) > 0 {
			t.Errorf("%.60s: the pool cannot grow because of %+v, and warns of %+v", members, bad.CannotGrow, bad.Warnings)
		}
		_, err := r.create(groups[1].Name)
		wantError(t, err, sdk.Misconfigured, cause)
	}
}

func TestAnOutageOfGlanceStopsOnlyGrowth(t *testing.T) {
	r := newRig(t, openstacksim.Options{})
	id := r.cloud.Add("a-1", ours, inPoolA)
	r.answer("GET /image", 503, "")
	if g := r.list().Groups[0]; g.CannotGrow == nil || g.Template == nil || len(g.Instances) != 1 {
		t.Errorf("%+v", g)
	}
	wantError(t, r.delete(id), "", "")
}

func TestLookupsAreRemembered(t *testing.T) {
	r := newRig(t, openstacksim.Options{}, `"flavor": "over-quota"`)
	r.list()
	r.list()
	for _, route := range []string{"GET /compute/v2.1/flavors/detail", "GET /image/v2/images", "GET /network/v2.0/networks"} {
		if got := r.cloud.Count(route); got != 1 {
			t.Errorf("%d requests on %s", got, route)
		}
	}
}
