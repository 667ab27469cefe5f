package sdktest_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
)

// forgetful trusts its cache to keep it from making a machine twice, and goes online to configure.
type forgetful struct{ made int }

func (*forgetful) Describe() sdk.Info                            { return sdk.Info{} }
func (*forgetful) Claim(context.Context, sdk.Node) sdk.Claim     { return sdk.Claim{} }
func (*forgetful) Delete(context.Context, sdk.InstanceRef) error { return nil }

func (*forgetful) Configure(ctx context.Context, _ sdk.Settings) error {
	return sdk.DoJSON(ctx, "GET", "grant://api/regions", nil, nil)
}

func (*forgetful) List(context.Context) (sdk.Listing, error) {
	return sdk.Listing{Groups: []sdk.Group{{Name: "small", MaxSize: 5}}}, nil
}

func (p *forgetful) Create(ctx context.Context, req sdk.CreateRequest) (machine sdk.Instance, _ error) {
	if !sdk.Recall(ctx, req.Name, &machine) {
		p.made++
		machine.ID = fmt.Sprint(p.made)
		sdk.Remember(ctx, req.Name, machine, time.Hour)
	}
	return machine, nil
}

// failing stands in for a test that is expected to end in Fatal.
type failing struct {
	testing.TB
	message chan string
}

func (f failing) Fatalf(format string, args ...any) { f.Fatal(fmt.Sprintf(format, args...)) }

func (f failing) Fatal(args ...any) {
	f.message <- fmt.Sprint(args...)
	runtime.Goexit()
}

func TestBreachesEndTheTest(t *testing.T) {
	for want, run := range map[string]func(testing.TB){
		"made another machine": func(tb testing.TB) { sdktest.Rehearse(tb, &forgetful{}, http.NotFoundHandler(), "small") },
		"no network":           func(tb testing.TB) { sdktest.Configure(tb, &forgetful{}, "{}") },
	} {
		f := failing{t, make(chan string)}
		go func() {
			defer close(f.message)
			run(f)
		}()
		if got := <-f.message; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}
