package sdktest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/internal/rehearsal"
	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/sdk/internal/host"
)

// Rehearse holds a configured plugin to the contract for scaling, as `motley plugin check --rehearse` does.
// It adds a machine to the group, waits until that is listed as running and claimed, and deletes it.
// Each call that the host may repeat is made twice, and every call starts with nothing remembered.
//
// If a create takes more than one request, it then makes three machines at once, within the plugin's MaxParallelChanges,
// and cuts creates off halfway. If a delete takes more than one step, it cuts that off too.
// The calls overlap but take turns, so cloud gets one request at a time.
func Rehearse(t testing.TB, p sdk.Plugin, cloud http.Handler, group string) {
	t.Helper()
	Rehearsal{}.Run(t, p, cloud, group)
}

// Rehearsal is [Rehearse] with other settings.
type Rehearsal struct {
	// Machines, if set, is how many machines to add at once, however few requests a create takes.
	Machines int
	// Timeout bounds each wait for the cloud. The default is 30 seconds.
	Timeout time.Duration
}

// Run ends the test at the first breach of the contract.
func (r Rehearsal) Run(t testing.TB, p sdk.Plugin, cloud http.Handler, group string) {
	t.Helper()
	pace := &pacer{timeout: cmp.Or(r.Timeout, 30*time.Second)}
	run := rehearsal.Rehearsal{
		Plugin: exports(t, p, cloud), Group: group, Name: "rehearsal-0123456789abcdef", Machines: r.Machines, Pause: pace.pause,
		Skipped: func(format string, args ...any) { t.Logf("skipped "+format, args...) },
		Passed: func(format string, args ...any) {
			pace.reset()
			t.Logf(format, args...)
		},
	}
	if err := run.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// pacer sleeps only after many looks, so that a cloud which moves on with each request costs no time.
type pacer struct {
	timeout, waited time.Duration
	looks           int
}

func (p *pacer) reset() { p.waited, p.looks = 0, 0 }

func (p *pacer) pause(context.Context) error {
	const freeLooks, shortest, longest = 100, 5 * time.Millisecond, 250 * time.Millisecond
	p.looks++
	if p.looks <= freeLooks {
		return nil
	}
	if p.waited >= p.timeout {
		p.reset() // The clean-up gets its own time.
		return fmt.Errorf("gave up after %v", p.timeout)
	}
	pause := min(max(p.waited/4, shortest), longest)
	p.waited += pause
	time.Sleep(pause)
	return nil
}

func exports(t testing.TB, p sdk.Plugin, cloud http.Handler) rehearsal.Plugin {
	info := p.Describe()
	e := rehearsal.Plugin{ParallelChanges: info.MaxParallelChanges}
	if len(info.Prefixes) > 0 {
		e.Claim = func(_ context.Context, node sdk.Node) (sdk.Claim, error) {
			if !slices.ContainsFunc(info.Prefixes, func(prefix string) bool { return strings.HasPrefix(node.ProviderID, prefix) }) {
				return sdk.Claim{}, nil
			}
			return p.Claim(Context(t, nil), node), nil
		}
	}
	if p, ok := p.(sdk.Lister); ok {
		e.List = func(context.Context) (sdk.Listing, error) { return p.List(Context(t, cloud)) }
	}
	if p, ok := p.(sdk.Creator); ok {
		e.Create = against(t, cloud, p, sdk.Creator.Create)
	}
	if p, ok := p.(sdk.Finisher); ok {
		e.Finish = against(t, cloud, p, sdk.Finisher.Finish)
	}
	if p, ok := p.(sdk.Resizer); ok {
		e.Resize = against(t, cloud, p, sdk.Resizer.Resize)
	}
	if p, ok := p.(sdk.Deleter); ok {
		e.Delete = func(call context.Context, ref sdk.InstanceRef) error {
			return instance(call, p).Delete(watchedContext(call, t, cloud), ref)
		}
	}
	return e
}

func against[P, In, Out any](t testing.TB, cloud http.Handler, p P, method func(P, context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(call context.Context, in In) (Out, error) {
		return method(instance(call, p), watchedContext(call, t, cloud), in)
	}
}

// instance gives a call that overlaps with others a copy of the plugin, as each has an instance of its own in the host.
func instance[P any](call context.Context, p P) P {
	original := reflect.ValueOf(p)
	if !rehearsal.Overlaps(call) || original.Kind() != reflect.Pointer {
		return p
	}
	own := reflect.New(original.Type().Elem())
	own.Elem().Set(original.Elem())
	return own.Interface().(P)
}

// watched shows the rehearsal the requests of one call.
type watched struct {
	*standIn
	call context.Context
}

func watchedContext(call context.Context, t testing.TB, cloud http.Handler) context.Context {
	return host.With(t.Context(), watched{newStandIn(t, cloud), call})
}

func (w watched) Do(req abi.HTTPRequest, body []byte) (abi.HTTPResponse, error) {
	return rehearsal.Send(w.call, req, body, func() (abi.HTTPResponse, error) { return w.standIn.Do(req, body) })
}
