package schema

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// A step is about a microsecond of the library's, and at most one of its errors.
	mostSteps   = 200_000
	deepestWalk = 64
	// bytesPerStep is how much text a step reads, for each instruction of a pattern.
	bytesPerStep = 200
)

// ErrTooCostly says that a config was not validated.
var ErrTooCostly = errors.New("the config is not validated, because the plugin's schema makes that too costly")

// walk pairs each value of a config with every subschema that could apply to it.
// The library cannot be stopped once it runs, so this counts its work beforehand.
type walk struct {
	// tidy drops the known keys that have no value. With ignoreCase, it also spells keys as the schema does.
	tidy, ignoreCase bool
	stepsLeft        int
	// visited holds subschemas by their location, which is how an error names one.
	visited map[string]*jsonschema.Schema
}

// visit reports whether the work stays within bounds.
func (w *walk) visit(s *jsonschema.Schema, value any, depth int) bool {
	if s == nil {
		return true
	}
	w.stepsLeft -= steps(s, value)
	// Where a dynamic reference leads is known only while the library runs, and older drafts have other keywords.
	if w.stepsLeft < 0 || depth > deepestWalk || s.DynamicRef != nil || s.DraftVersion != 2020 {
		return false
	}
	w.visited[s.Location] = s
	all := func(value any, subschemas ...*jsonschema.Schema) bool {
		return !slices.ContainsFunc(subschemas, func(sub *jsonschema.Schema) bool { return !w.visit(sub, value, depth+1) })
	}
	switch node := value.(type) {
	case map[string]any:
		if w.tidy {
			w.tidyKeys(s, node)
		}
		for key, child := range node {
			if !all(key, s.PropertyNames) || !all(child, forKey(s, key)...) {
				return false
			}
		}
	case []any:
		for i, item := range node {
			if !all(item, s.Items2020, s.Contains, s.UnevaluatedItems) || (i < len(s.PrefixItems) && !all(item, s.PrefixItems[i])) {
				return false
			}
		}
	}
	return all(value, alongside(s)...)
}

// steps is the work that s does on value by itself.
func steps(s *jsonschema.Schema, value any) int {
	total := 1 + len(s.Required)/10 + len(s.DependentSchemas) + len(s.Dependencies)
	for _, required := range s.DependentRequired {
		total += 1 + len(required)/10
	}
	for _, dependency := range s.Dependencies {
		required, _ := dependency.([]string)
		total += len(required) / 10
	}
	if s.Enum != nil {
		compared, _ := measure(s.Enum.Values)
		total += compared
	}
	if s.Const != nil {
		compared, _ := measure(*s.Const)
		total += compared
	}
	switch node := value.(type) {
	case string:
		if s.Pattern != nil || s.MinLength != nil || s.MaxLength != nil {
			total += matchSteps(s.Pattern, node)
		}
	case []any:
		total += len(node) / 10
		if s.UniqueItems {
			total += 10 * bytesOf(node) / bytesPerStep
		}
	case map[string]any:
		total += len(node)/10 + len(s.Properties)*len(node)/bytesPerStep
		for p := range s.PatternProperties {
			for key := range node {
				total += matchSteps(p, key)
			}
			if total > mostSteps {
				break
			}
		}
	}
	return total
}

func matchSteps(expression jsonschema.Regexp, text string) int {
	size := 1
	if p, ok := expression.(*pattern); ok {
		size = p.size
	}
	return 1 + size*len(text)/bytesPerStep
}

// bytesOf counts a step's worth for each value, and its text.
func bytesOf(tree any) int {
	total := bytesPerStep
	switch node := tree.(type) {
	case string:
		total += len(node)
	case []any:
		for _, item := range node {
			total += bytesOf(item)
		}
	case map[string]any:
		for key, item := range node {
			total += len(key) + bytesOf(item)
		}
	}
	return total
}

// alongside returns the subschemas that apply to the same value as s. Some are nil.
func alongside(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat([]*jsonschema.Schema{s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
	all = slices.AppendSeq(all, maps.Values(s.DependentSchemas))
	for _, dependency := range s.Dependencies {
		sub, _ := dependency.(*jsonschema.Schema)
		all = append(all, sub)
	}
	return all
}

// forKey returns the subschemas that may apply to a key's value. Some are nil.
func forKey(s *jsonschema.Schema, key string) []*jsonschema.Schema {
	all := slices.AppendSeq([]*jsonschema.Schema{s.Properties[key], s.UnevaluatedProperties}, maps.Values(s.PatternProperties))
	if other, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && s.Properties[key] == nil {
		all = append(all, other)
	}
	return all
}

func (w *walk) tidyKeys(s *jsonschema.Schema, object map[string]any) {
	if len(s.Properties) == 0 {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		name, value := w.spelling(s, key), object[key]
		if s.Properties[name] == nil {
			continue
		}
		delete(object, key)
		if value != nil {
			object[name] = value
		}
	}
}

func (w *walk) spelling(s *jsonschema.Schema, key string) string {
	if w.ignoreCase && s.Properties[key] == nil {
		for name := range s.Properties {
			if strings.EqualFold(key, name) {
				return name
			}
		}
	}
	return key
}
