package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/openstacksim"
)

func TestRehearsal(t *testing.T) {
	r := newRig(t, openstacksim.Options{PageSize: 2, Lag: 3})
	r.cloud.Add("a-0", ours, inPoolA)
	sdktest.Rehearsal{Machines: 4}.Run(t, r.plugin, r.cloud.Grants(), "a")
}

func TestTheOrderHasEverySetting(t *testing.T) {
	r := newRig(t, openstacksim.Options{}, `"networks": ["`+someID+`", "private"], "securityGroups": "nodes", "keyPair": "operator", "zone": "nova",
		"bootVolume": {"size": 50, "type": "ssd"}, "serverGroup": "`+someID+`", "configDrive": true, "metadata": {"rack": 4},
		"userData": "\ufeff#!/bin/sh\r\njoin\r\n"`)
	r.cloud.Networks = append(r.cloud.Networks, openstacksim.Network{ID: someID, Name: "storage"})
	_, err := r.create("b")
	wantError(t, err, "", "")
	want := openstacksim.Order{
		Name: "b-1", Tags: []string{ours, "motley-pool=b", "motley-user-data=" + sdk.Checksum("#!/bin/sh\njoin\n"), "motley-image=" + r.cloud.Images[0].ID},
		FlavorRef: r.cloud.Flavors[2].ID,
		Volumes: []openstacksim.Volume{{
			BootIndex: new(0), UUID: r.cloud.Images[0].ID, Source: "image", Destination: "volume", Size: 50, Type: "ssd", DeleteOnTermination: true,
		}},
		Networks: []openstacksim.Reference{{UUID: someID}, {UUID: r.cloud.Networks[0].ID}}, SecurityGroups: []openstacksim.Reference{{Name: "nodes"}},
		KeyName: "operator", Zone: "nova", UserData: []byte("#!/bin/sh\njoin\n"), ConfigDrive: true, Metadata: map[string]string{"rack": "4"}, ServerGroup: someID,
	}
	if got := r.cloud.Servers()[0].Order; !reflect.DeepEqual(got, want) {
		t.Errorf("the order is %+v, want %+v", got, want)
	}
}

// cutAfter lets the cloud take n requests, and loses the reply to the last and all that follows. It reports whether it came to that.
func (r *rig) cutAfter(n int, call func()) bool {
	requests := 0
	r.cloud.Intercept(func(w http.ResponseWriter, req *http.Request, cloud http.Handler) {
		requests++
		if requests < n {
			cloud.ServeHTTP(w, req)
			return
		}
		if requests == n {
			cloud.ServeHTTP(httptest.NewRecorder(), req)
		}
		panic(http.ErrAbortHandler)
	})
	call()
	r.cloud.Intercept(nil)
	return requests >= n
}

func TestACreateCutOffAfterAnyRequestEndsWithOneServer(t *testing.T) {
	for n := 1; ; n++ {
		r := newRig(t, openstacksim.Options{PageSize: 2, Lag: 5})
		// None of these may pass for the server, though Nova's filter by name or by tag finds each.
		r.cloud.Add("a-10", ours, inPoolA)
		r.cloud.Add("a-1", "motley-cluster=other", inPoolA)
		allowRetry(r.ctx, "a-1", time.Now())
		if !r.cutAfter(n, func() { _, _ = r.retry() }) {
			if n < 6 {
				t.Errorf("a create took only %d requests", n-1)
			}
			return
		}
		r.restart()
		if listed, made := len(r.list().Groups[0].Instances)-1, len(r.cloud.Servers())-2; listed != made {
			t.Errorf("cut after request %d: %d servers were made, and %d are listed", n, made, listed)
		}
		allowRetry(r.ctx, "a-1", time.Now())
		instance, err := r.retry()
		if all := r.cloud.Servers(); err != nil || len(all) != 3 || instance.ID != all[2].ProviderID() {
			t.Errorf("cut after request %d: the retry gives %+v, %v, and the cloud has %+v", n, instance, err, all)
		}
	}
}

func TestAnOrderThatMayStillArriveIsNotRepeated(t *testing.T) {
	for _, status := range []int{202, 500, 502, 503, 504, 524} {
		r := newRig(t, openstacksim.Options{})
		r.answer(createRoute, status, "<html>")
		_, err := r.create("a")
		wantError(t, err, sdk.Transient, "")
		r.cloud.Intercept(nil)
		_, err = r.retry()
		wantError(t, err, sdk.Transient, "may still be working on it")

		late := r.cloud.Add("a-1", ours, inPoolA)
		if instance, err := r.retry(); err != nil || instance.ID != instanceID(late) || r.cloud.Count(createRoute) > 0 {
			t.Errorf("after a %d: %+v, %v", status, instance, err)
		}
	}
}

func TestAnOrderWhoseCallWasEndedIsNotRepeated(t *testing.T) {
	r := newRig(t, openstacksim.Options{})
	r.cloud.Intercept(func(w http.ResponseWriter, req *http.Request, cloud http.Handler) {
		if req.Method == http.MethodPost {
			runtime.Goexit()
		}
		cloud.ServeHTTP(w, req)
	})
	var call sync.WaitGroup
	call.Go(func() { _, _ = r.create("a") })
	call.Wait()
	r.cloud.Intercept(nil)
	_, err := r.retry()
	wantError(t, err, sdk.Transient, "may still be working on it")
}

func TestAnOrderThatWasRefusedOrNeverSentIsRepeatedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for route, status := range map[string]int{createRoute: 429, "GET /image": 503} {
			r := newRig(t, openstacksim.Options{})
			r.answer(route, status, "")
			_, err := r.create("a")
			wantError(t, err, sdk.Transient, fmt.Sprint(status))
			r.cloud.Intercept(nil)
			time.Sleep(lookupRetry)
			_, err = r.retry()
			wantError(t, err, "", "")
		}
	})
}

// A replica that takes over may have run for long.
func TestAnOrderOfAnotherProcessGetsTimeToArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, openstacksim.Options{})
		r.list()
		for _, pause := range []time.Duration{time.Hour, arrivalTime - time.Second} {
			time.Sleep(pause)
			_, err := r.retry()
			wantError(t, err, sdk.Transient, "may still be working on it")
		}
		time.Sleep(time.Second)
		_, err := r.retry()
		wantError(t, err, "", "")
	})
}

func TestAVolumeThatNovaMayHaveLeftIsNamed(t *testing.T) {
	r := newRig(t, openstacksim.Options{})
	r.cloud.BuildFault = &openstacksim.Fault{Code: 500, Message: "Build of instance x aborted: Volume " + someID +
		" did not finish being created even after we waited 187 seconds or 61 attempts. And its status is downloading."}
	_, err := r.create("a")
	wantError(t, err, "", "")
	if got := r.list().Groups[0].Instances[0].Error; !strings.Contains(got.Message, someID) || !strings.Contains(got.Fix, "Delete that volume") {
		t.Errorf("%+v", *got)
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct {
		status  int
		message string
		kind    sdk.Kind
	}{
		{403, "Quota exceeded for instances: Requested 1, but already used 10 of 10 instances", sdk.OverQuota},
		{403, "Maximum number of ports exceeded", sdk.OverQuota},
		{403, "Project 5c33 is over a limit for [Resource class:VCPU is over limit of 20 due to current usage 20 and delta 2]", sdk.OverQuota},
		{403, "Maximum number of metadata items exceeds 128", sdk.Misconfigured},
		{403, "Policy doesn't allow os_compute_api:servers:create to be performed.", sdk.Unauthorized},
		{403, "Only volume-backed servers are allowed for flavors with zero disk.", sdk.Misconfigured},
		{403, "It is not allowed to create an interface on external network x", sdk.Misconfigured},
		{406, "Version 2.67 is not supported by the API.", sdk.Misconfigured},
		{409, "Multiple security groups found matching 'nodes'. Use an ID to be more specific.", sdk.Misconfigured},
		{500, "Unexpected API Error.", sdk.Transient},
	} {
		r := newRig(t, openstacksim.Options{})
		r.answer(createRoute, test.status, fmt.Sprintf(`{"computeFault": {"code": %d, "message": %q}}`, test.status, test.message))
		_, err := r.create("a")
		wantError(t, err, test.kind, test.message)
	}
}

func TestUserDataIsNeverQuoted(t *testing.T) {
	r := newRig(t, openstacksim.Options{})
	encoded := r.Pools[0].encodedUserData()
	check := func(err error) {
		t.Helper()
		if err == nil || strings.Contains(err.Error(), encoded[20:30]) {
			t.Errorf("the error is %v", err)
		}
	}
	for _, body := range []string{
		`{"badRequest": {"message": "Invalid input for field/attribute server. Value: {'user_data': '` + encoded + `'}. Additional properties are not allowed"}}`,
		`{"badRequest": {"message": "'` + encoded[5:35] + `…' is too long"}}`,
		`<html>Blocked: {"user_data": "` + encoded + `"}</html>`,
	} {
		r.answer(createRoute, 400, body)
		_, err := r.create("a")
		check(err)
		wantError(t, err, sdk.Misconfigured, "")
	}
	r.cloud.Intercept(nil)
	r.cloud.BuildFault = &openstacksim.Fault{Code: 500, Message: "Cannot write " + encoded}
	_, err := r.create("a")
	wantError(t, err, "", "")
	check(r.list().Groups[0].Instances[0].Error)
}

func TestAnEndpointWithoutMicroversionsMakesNoServer(t *testing.T) {
	r := newRig(t, openstacksim.Options{IgnoresMicroversions: true})
	_, err := r.create("a")
	wantError(t, err, sdk.Misconfigured, "microversion")
	_, err = r.List(r.ctx)
	wantError(t, err, sdk.Misconfigured, "microversion")
	if made := r.cloud.Servers(); len(made) > 0 {
		t.Errorf("%+v", made)
	}
}

func TestFinishExplainsAServerThatIsNotListed(t *testing.T) {
	r := newRig(t, openstacksim.Options{}, `"flavor": "fits-nowhere"`)
	made, err := r.create("b")
	wantError(t, err, "", "")
	if got, err := r.Finish(r.ctx, sdk.InstanceRef{Group: "b", ID: made.ID, Name: made.Name}); err != nil || got.Error == nil || got.Error.Kind != sdk.SoldOut {
		t.Errorf("%+v, %v", got, err)
	}
	_, err = r.Finish(r.ctx, sdk.InstanceRef{Group: "b", ID: instanceID(someID)})
	wantError(t, err, sdk.NotFound, "could not be found")
}

func TestAProxysPageDoesNotFailAScaleUp(t *testing.T) {
	for _, route := range []string{"GET /compute", "GET /image", "GET /network"} {
		r := newRig(t, openstacksim.Options{})
		r.answer(route, 200, "<html>")
		_, err := r.create("a")
		wantError(t, err, sdk.Transient, "JSON")
	}
}
