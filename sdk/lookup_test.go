package sdk_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
)

func TestCache(t *testing.T) {
	type step struct {
		wait  time.Duration
		fails sdk.Kind
		// want is the value, which counts the fetches so far, and the error's kind.
		want string
	}
	for name, test := range map[string]struct {
		cache sdk.Cache[int]
		steps []step
	}{
		"a value serves until it is old": {sdk.Cache[int]{MaxAge: time.Minute}, []step{{0, "", "1"}, {59 * time.Second, "", "1"}, {time.Second, "", "2"}}},
		"an outage is ridden out, but not for ever": {sdk.Cache[int]{KeepFor: time.Hour}, []step{
			{0, "", "1"}, {50 * time.Minute, sdk.Transient, "1"}, {0, sdk.Failed, "1"}, {10 * time.Minute, sdk.Transient, "0transient"}, {0, "", "5"},
		}},
		"a refusal is passed on":  {sdk.Cache[int]{}, []step{{0, "", "1"}, {0, sdk.Unauthorized, "0unauthorized"}, {0, sdk.Transient, "1"}}},
		"what is gone stays gone": {sdk.Cache[int]{}, []step{{0, "", "1"}, {0, sdk.NotFound, "0not-found"}, {0, sdk.Transient, "0transient"}}},
		"any error":               {sdk.Cache[int]{AnyError: true}, []step{{0, "", "1"}, {0, sdk.NotFound, "1"}}},
		"a failure is not repeated at once": {sdk.Cache[int]{RetryAfter: time.Minute}, []step{
			{0, sdk.Transient, "0transient"}, {59 * time.Second, "", "0transient"}, {time.Second, "", "2"}, {0, sdk.Transient, "2"}, {0, "", "2"}, {time.Minute, "", "4"},
		}},
		"the value decides": {sdk.Cache[int]{Fresh: func(value int, _ time.Duration) bool { return value > 1 }}, []step{{0, "", "1"}, {0, "", "2"}, {time.Hour, "", "2"}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, fetches := sdktest.Context(t, nil), 0
			for i, step := range test.steps {
				time.Sleep(step.wait)
				value, err := test.cache.Get(ctx, "key", func() (int, error) {
					fetches++
					if step.fails != "" {
						return -1, sdk.Errorf(step.fails, "no")
					}
					return fetches, nil
				})
				if got := fmt.Sprintf("%d%s", value, sdk.KindOf(err)); got != step.want {
					t.Errorf("%s, step %d: got %s, want %s", name, i+1, got, step.want)
				}
			}
		})
	}
}
