// Package nodefile reads nodes as kubectl prints them.
package nodefile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/motley/motley/sdk/abi"
)

// largest holds about 25,000 nodes with their lists of images.
const largest = 512 << 20

type object struct {
	Kind     string
	Metadata struct {
		Name                string
		Labels, Annotations map[string]string
	}
	Spec  struct{ ProviderID string }
	Items []object
}

// Read takes Nodes and lists of them, as one or more JSON or YAML documents.
func Read(r io.Reader) ([]abi.Node, error) {
	limited := &io.LimitedReader{R: r, N: largest}
	decoder := yaml.NewYAMLOrJSONDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)), 4096)
	var nodes []abi.Node
	for documents := 0; ; {
		var document *object
		err := decoder.Decode(&document)
		switch {
		case limited.N == 0:
			return nil, fmt.Errorf("it is over the limit of %d MiB", largest>>20)
		case errors.Is(err, io.EOF) && documents > 0:
			return nodes, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it is empty; pass what `kubectl get nodes -o json` prints")
		case err == nil && document == nil:
			continue
		case err == nil:
			nodes, err = document.appendTo(nodes)
		}
		documents++
		if err != nil {
			return nil, fmt.Errorf("document %d is not what `kubectl get nodes` prints with -o json or -o yaml: %w", documents, err)
		}
	}
}

func (o *object) appendTo(nodes []abi.Node) ([]abi.Node, error) {
	switch kind := strings.ToLower(o.Kind); {
	case kind == "list" || kind == "nodelist" || (kind == "" && o.Items != nil):
		for i := range o.Items {
			var err error
			if nodes, err = o.Items[i].appendTo(nodes); err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nodes, nil
	// The API leaves the kind out of a NodeList's items.
	case kind == "node" || (kind == "" && o.Metadata.Name != ""):
		return append(nodes, abi.Node{Name: o.Metadata.Name, ProviderID: o.Spec.ProviderID, Labels: o.Metadata.Labels, Annotations: o.Metadata.Annotations}), nil
	default:
		return nil, fmt.Errorf("its kind is %q, not Node or List", o.Kind)
	}
}
