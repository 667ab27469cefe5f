package sdk_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
)

func TestRememberLastsUntilItExpiresOrARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := sdktest.Context(t, nil)
		sdk.Remember(ctx, "image", 42, time.Minute)
		time.Sleep(59 * time.Second)
		var image int
		if !sdk.Recall(ctx, "image", &image) || image != 42 {
			t.Errorf("recalled %d, want 42", image)
		}
		if sdk.Recall(sdktest.Context(t, nil), "image", &image) {
			t.Error("it outlived a restart")
		}
		if sdk.Recall(ctx, "image", new(string)) {
			t.Error("a number was recalled as text")
		}
		time.Sleep(time.Second)
		if sdk.Recall(ctx, "image", &image) {
			t.Error("it outlived its time")
		}
	})
}
