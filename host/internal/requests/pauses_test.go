package requests

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
)

func expectPauses(t *testing.T, store ledger.Store, want ...string) {
	t.Helper()
	all, err := ReadPauses(t.Context(), store)
	var got []string
	for _, p := range all {
		got = append(got, p.Group+"|"+p.String())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("the pauses are %q (%v), want %q", got, err, want)
	}
}

func TestPausesReplaceAndLiftOnlyWhatTheyName(t *testing.T) {
	store, now := PausesInFolder(t.TempDir()), time.Now()
	for _, p := range []guard.Pause{
		{Group: "ended", Up: true, Since: now.Add(-time.Hour), Until: now.Add(-time.Minute)},
		{Group: "a", Up: true, Down: true, Reason: "first", Since: now},
		{Down: true, Since: now},
		{Group: "a", Up: true, Reason: "second", Since: now},
	} {
		if err := Pause(t.Context(), store, p); err != nil {
			t.Fatal(err)
		}
	}
	expectPauses(t, store, "a|scale-down is paused: first", "|scale-down of all groups is paused", "a|scale-up is paused: second")
	if lifted, _, err := Resume(t.Context(), store, now, "a", false, true); err != nil || len(lifted) != 1 {
		t.Fatal(lifted, err)
	}
	expectPauses(t, store, "|scale-down of all groups is paused", "a|scale-up is paused: second")
	if lifted, _, err := Resume(t.Context(), store, now, "", true, true); err != nil || len(lifted) != 2 {
		t.Fatal(lifted, err)
	}
	expectPauses(t, store)
}

func TestPausesAsPeopleWriteThem(t *testing.T) {
	dir := t.TempDir()
	file, store := filepath.Join(dir, pausesKey), PausesInFolder(dir)
	write := func(content string) {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("\ufeff[{\"Group\": \"a\",\r\n\"reason\": \"one\\ntwo\\u001b\"}]\r\n")
	expectPauses(t, store, "a|scaling is paused: one two ")
	write("\xff\xfe" + strings.Join(strings.Split(`[{"group":"a "}]`, ""), "\x00") + "\x00") // UTF-16, as PowerShell writes it.
	expectPauses(t, store, "a|scaling is paused")
	for _, id := range []string{"a\tb", strings.Repeat("a", longestGroup+1)} {
		if err := Pause(t.Context(), store, guard.Pause{Group: id, Up: true}); err == nil || !strings.Contains(err.Error(), "is no group's ID") {
			t.Errorf("pausing %.20q gives %v", id, err)
		}
	}
	expectPauses(t, PausesInFolder(file)) // A --state-dir that is no folder.

	for _, damaged := range []string{`{"up":true}`, `[{"until":"soon"}]`, "[" + strings.Repeat("{},", 2*mostPauses) + "{}]"} {
		write(damaged)
		_, readErr := ReadPauses(t.Context(), store)
		_, _, resumeErr := Resume(t.Context(), store, time.Now(), "a", true, true)
		for _, err := range []error{readErr, resumeErr, Pause(t.Context(), store, guard.Pause{Up: true})} {
			if !errors.Is(err, ErrDamagedPauses) {
				t.Errorf("%.30s: got %v", damaged, err)
			}
		}
		if _, _, err := Resume(t.Context(), store, time.Now(), "", true, true); err != nil {
			t.Fatal(err)
		}
		expectPauses(t, store)
	}

	var full []string
	for i := range mostPauses {
		full = append(full, fmt.Sprintf(`{"group":"g%d"}`, i))
	}
	write("[" + strings.Join(full, ",") + "]")
	if err := Pause(t.Context(), store, guard.Pause{Group: "another", Up: true}); err == nil {
		t.Error("a pause past the limit was stored")
	}
	if err := Pause(t.Context(), store, guard.Pause{Up: true, Down: true}); err != nil {
		t.Errorf("all groups cannot be paused at the limit: %v", err)
	}
}

func TestRequestsMayStartWithAByteOrderMark(t *testing.T) {
	all, err := decode([]byte("\ufeff[{\"action\": \"thaw\", \"group\": \"a\"}]\r\n"))
	if err != nil || len(all) != 1 || all[0].Action != Thaw || all[0].Group != "a" {
		t.Errorf("got %+v, %v", all, err)
	}
}
