package main

import (
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/openstacksim"
)

func TestADeleteCutOffAfterAnyRequestRemovesOnlyItsServer(t *testing.T) {
	for n := 1; n <= 2; n++ {
		r := newRig(t, openstacksim.Options{Lag: 1})
		id, namesake := r.cloud.Add("a-1", ours, inPoolA), r.cloud.Add("a-1", ours, inPoolA)
		if !r.cutAfter(n, func() { _ = r.delete(id) }) {
			t.Fatalf("a delete has no request %d", n)
		}
		r.restart()
		wantError(t, r.delete(id), "", "")
		r.list()
		wantError(t, r.delete(id), sdk.NotFound, "could not be found")
		if left := r.cloud.Servers(); len(left) != 1 || left[0].ID != namesake || r.cloud.Count(deleteRoute) != n {
			t.Errorf("cut after request %d: %d deletes left %+v", n, r.cloud.Count(deleteRoute), left)
		}
	}
}

func TestDeleteLeavesAloneWhatIsNoLongerTheMachine(t *testing.T) {
	for name, edit := range map[string]func(*openstacksim.Server){
		"another cluster": func(s *openstacksim.Server) { s.Tags = []string{"motley-cluster=other", inPoolA} },
		"another pool":    func(s *openstacksim.Server) { s.Tags = []string{ours, "motley-pool=b"} },
		"no tags":         func(s *openstacksim.Server) { s.Tags = nil },
		"another name":    func(s *openstacksim.Server) { s.Name = "database" },
		"locked":          func(s *openstacksim.Server) { s.Locked = true },
	} {
		r := newRig(t, openstacksim.Options{})
		id := r.cloud.Add("a-1", ours, inPoolA)
		r.cloud.Change(id, edit)
		if err := r.delete(id); sdk.KindOf(err) != sdk.Misconfigured || r.cloud.Count(deleteRoute) > 0 {
			t.Errorf("%s: %v, after %d deletes", name, err, r.cloud.Count(deleteRoute))
		}
	}
}

func TestDeleteDoesNotTrustAReplyAboutAnotherServer(t *testing.T) {
	r := newRig(t, openstacksim.Options{})
	id := r.cloud.Add("a-1", ours, inPoolA)
	r.answer("GET /compute/v2.1/servers/", 200, `{"server": {"id": "`+someID+`", "name": "a-1", "tags": ["`+ours+`", "`+inPoolA+`"]}}`)
	wantError(t, r.delete(id), sdk.Transient, "has no server "+id)
	if r.cloud.Count(deleteRoute) > 0 {
		t.Error("a delete was sent")
	}
}

func TestADeleteThatIsStuckIsSentAgainForOurServerOnly(t *testing.T) {
	r := newRig(t, openstacksim.Options{Lag: 9})
	own, foreign := r.cloud.Add("a-1", ours, inPoolA), r.cloud.Add("a-1", "motley-cluster=other", inPoolA)
	for _, id := range []string{own, foreign} {
		r.cloud.Change(id, func(s *openstacksim.Server) { s.Deleting = true })
	}
	wantError(t, r.delete(own), "", "")
	wantError(t, r.delete(foreign), sdk.Misconfigured, "left alone")
	if got := r.cloud.Count(deleteRoute); got != 1 {
		t.Errorf("Nova got %d deletes, want 1", got)
	}
}

func TestALockThatCameTooLateIsNoError(t *testing.T) {
	r := newRig(t, openstacksim.Options{Lag: 9})
	id := r.cloud.Add("a-1", ours, inPoolA)
	r.cloud.Change(id, func(s *openstacksim.Server) { s.Deleting, s.Locked = true, true })
	wantError(t, r.delete(id), "", "")
	if r.cloud.Count(deleteRoute) > 0 {
		t.Error("a delete was sent")
	}
}
