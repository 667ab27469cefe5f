package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/modules"
)

func TestTheDemoTellsItsWholeStory(t *testing.T) {
	var out strings.Builder
	err := run(modules.Binary(t), &out)
	story := regexp.MustCompile(`(?s)simulated.*dedicated-1 +hrobot://321 +robot +fixed.*\+2.*hcloud://1003 +running.*` +
		`node acme-2: quarantined: panic.*hcloud://1004 +running.*acme-2 +acme://2 +acme +fixed.*refusing to delete.*has:\n[^\n]*hcloud://1001[^\n]*\n\n` +
		`.*lying plugin.*motley thaw liar/workers.*0 requests to delete, and still has its 8 machines`)
	if err != nil || !story.MatchString(out.String()) {
		t.Errorf("%v; it printed:\n%s", err, &out)
	}
}
