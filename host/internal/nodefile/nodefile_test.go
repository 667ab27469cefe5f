package nodefile

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/motley/motley/sdk/abi"
)

const (
	firstJSON  = `{"kind": "Node", "metadata": {"name": "a", "labels": {"x": "1"}}, "spec": {"providerID": "hcloud://1"}, "status": {}}`
	secondJSON = `{"metadata": {"name": "b", "annotations": {"z": "ü"}}}`
	listJSON   = `{"kind": "List", "items": [` + firstJSON + ",\n" + secondJSON + "]}\n"
	listYAML   = "kind: List\nitems:\n- kind: Node\n  metadata:\n    name: a\n    labels: {x: \"1\"}\n  spec:\n    providerID: hcloud://1\n- " + secondJSON + "\n"
)

func TestEveryWayOfSavingGivesTheSameNodes(t *testing.T) {
	want := []abi.Node{{Name: "a", ProviderID: "hcloud://1", Labels: map[string]string{"x": "1"}}, {Name: "b", Annotations: map[string]string{"z": "ü"}}}
	for _, clean := range []string{listJSON, listYAML, firstJSON + "\n" + secondJSON, "---\n" + firstJSON + "\n---\n" + secondJSON + "\n---\n"} {
		windows := strings.ReplaceAll(clean, "\n", "\r\n")
		powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		for _, saved := range []string{clean, windows, "\ufeff" + clean, powerShell} {
			if got, err := Read(strings.NewReader(saved)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q gives %+v, %v", saved, got, err)
			}
		}
	}
}

func TestOtherInputIsRefused(t *testing.T) {
	for input, cause := range map[string]string{
		"":                                  "it is empty",
		"NAME   STATUS\na      Ready\n":     "-o json or -o yaml",
		listJSON[:60]:                       "document 1",
		`{"items": [{"kind": "Pod"}]}`:      `item 1: its kind is "Pod"`,
		firstJSON + `{"kind": "ConfigMap"}`: "document 2",
	} {
		if _, err := Read(strings.NewReader(input)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error about %q", input, err, cause)
		}
	}
}
