package manifest

import (
	"fmt"
	"slices"

	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

const mergeKey = "<<"

// unmarshalMerged lets a mapping's own keys override those that it merges. It still refuses duplicate and unknown keys.
func unmarshalMerged(data []byte, m *Manifest) error {
	var document yamlnode.Node
	if err := yamlnode.Unmarshal(data, &document); err != nil {
		return err
	}
	if err := putMergesFirst(&document); err != nil {
		return err
	}
	ordered, err := yamlnode.Marshal(&document)
	if err != nil {
		return err
	}
	// Other values may win now, and weigh more.
	if err := checkDocument(ordered); err != nil {
		return err
	}
	return yaml.Unmarshal(ordered, m, yaml.DisallowUnknownFields)
}

// putMergesFirst is needed because the lenient decoder lets the last value win, even a merged one.
func putMergesFirst(node *yamlnode.Node) error {
	useLosslessStyle(node)
	for _, child := range node.Content {
		if err := putMergesFirst(child); err != nil {
			return err
		}
	}
	if node.Kind != yamlnode.MappingNode {
		return nil
	}
	var merged, own []*yamlnode.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Alias != nil {
			key = key.Alias
		}
		if seen[key.Value] {
			return fmt.Errorf("line %d: key %.80q already set in map", pair[0].Line, key.Value)
		}
		seen[key.Value] = true
		if key.Tag == "!!merge" {
			merged = pair
		} else {
			own = append(own, pair...)
		}
	}
	node.Content = slices.Concat(merged, own)
	return nil
}

// useLosslessStyle avoids the styles in which the encoder can change a value: block scalars, and flow collections with an empty value.
func useLosslessStyle(node *yamlnode.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	node.Style &^= yamlnode.FlowStyle
	if node.Style&(yamlnode.LiteralStyle|yamlnode.FoldedStyle) != 0 {
		node.Style |= yamlnode.DoubleQuotedStyle
	}
}
