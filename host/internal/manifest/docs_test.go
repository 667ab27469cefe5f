package manifest

import (
	"os"
	"regexp"
	"testing"
)

func TestTheExamplesOfCredentialsAreValid(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/credentials.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	host := testHost(nil)
	host.StandIn = func(string) string { return "a stand-in" }
	for _, example := range examples {
		if spec, err := resolve(string(example[1]), host, true); err != nil || len(spec.Settings.Grants) == 0 {
			t.Errorf("%s\ngives the grants %v, %v", example[1], spec.Settings.Grants, err)
		}
	}
}
