package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/motley/motley/host/internal/text"
)

const (
	mostProblems   = 10
	longestKey     = 64
	longestProblem = 400
)

// Problems lists what is wrong with a manifest. Each starts with its place there.
type Problems []string

func (p Problems) Error() string { return strings.Join(p, "; ") }

// describeFailure has its own wording, because the library's quotes values, which may be secret.
func describeFailure(root string, tree any, err error, visited map[string]*jsonschema.Schema, standIn string) error {
	var failure *jsonschema.ValidationError
	if !errors.As(err, &failure) {
		return err
	}
	// The library's order varies, and a message that varies is logged again.
	found := causes(failure)
	slices.SortFunc(found, func(a, b *jsonschema.ValidationError) int {
		return cmp.Or(slices.Compare(a.InstanceLocation, b.InstanceLocation), strings.Compare(a.SchemaURL, b.SchemaURL),
			slices.Compare(a.ErrorKind.KeywordPath(), b.ErrorKind.KeywordPath()))
	})
	var problems, misplaced Problems
	for _, cause := range found {
		where, value := follow(root, tree, cause.InstanceLocation)
		if _, mistyped := cause.ErrorKind.(*kind.Type); standIn != "" && value == any(standIn) && !mistyped {
			continue
		}
		described := describe(where, cause.ErrorKind, visited[cause.SchemaURL])
		if closed, ok := strings.CutSuffix(cause.SchemaURL, "/unevaluatedProperties"); ok && visited[closed] != nil && isFalse(cause.ErrorKind) {
			key, valid := cause.InstanceLocation[len(cause.InstanceLocation)-1], keysOf(parts(visited[closed]))
			if slices.Contains(valid, key) {
				// A subschema that fails evaluates none of its keys. Its own error says why.
				misplaced = append(misplaced, text.Line(described[0], longestProblem))
				continue
			}
			described = []string{where + ": unknown key" + text.SuggestKey(key, valid)}
		}
		for _, problem := range described {
			if len(problems) == mostProblems {
				return append(problems, root+": there are more problems")
			}
			problems = append(problems, text.Line(problem, longestProblem))
		}
	}
	if problems == nil && standIn == "" {
		problems = misplaced[:min(len(misplaced), mostProblems)]
	}
	if problems == nil {
		return nil
	}
	return slices.Compact(problems)
}

func isFalse(failure jsonschema.ErrorKind) bool {
	_, ok := failure.(*kind.FalseSchema)
	return ok
}

// keysOf returns the keys that any of the subschemas names. Those that are nil name none.
func keysOf(subschemas []*jsonschema.Schema) (keys []string) {
	for _, s := range subschemas {
		if s != nil {
			keys = slices.AppendSeq(keys, maps.Keys(s.Properties))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// causes returns the leaves of an error. Of alternatives it takes the one that was most likely meant.
func causes(failure *jsonschema.ValidationError) (leaves []*jsonschema.ValidationError) {
	switch failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range failure.Causes {
			leaves = append(leaves, causes(cause)...)
		}
	case *kind.AnyOf, *kind.OneOf:
		var otherTypes kind.Type
		for _, alternative := range failure.Causes {
			own := causes(alternative)
			if mistyped, ok := own[0].ErrorKind.(*kind.Type); ok && len(own[0].InstanceLocation) == len(failure.InstanceLocation) {
				otherTypes.Got, otherTypes.Want = mistyped.Got, append(otherTypes.Want, mistyped.Want...)
			} else if leaves == nil || len(own) < len(leaves) {
				leaves = own
			}
		}
		if leaves == nil && otherTypes.Want != nil {
			leaves = append(leaves, &jsonschema.ValidationError{InstanceLocation: failure.InstanceLocation, ErrorKind: &otherTypes})
		}
	}
	if leaves == nil {
		return []*jsonschema.ValidationError{failure}
	}
	return leaves
}

// follow spells a path as the manifest's other errors do, such as config.groups[0].name, and returns the value there.
func follow(root string, tree any, path []string) (where string, value any) {
	for _, step := range path {
		if list, ok := tree.([]any); ok {
			i, _ := strconv.Atoi(step) // The library wrote it.
			root, tree = root+"["+step+"]", list[i]
			continue
		}
		object, _ := tree.(map[string]any)
		root, tree = root+"."+text.Line(step, longestKey), object[step]
	}
	return root, tree
}

func describe(where string, failure jsonschema.ErrorKind, s *jsonschema.Schema) (problems []string) {
	switch k := failure.(type) {
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
		for _, key := range k.Properties[:min(len(k.Properties), mostProblems+1)] {
			key = text.Line(key, longestKey)
			problems = append(problems, where+"."+key+": unknown key"+text.SuggestKey(key, keysOf([]*jsonschema.Schema{s})))
		}
	case *kind.Required:
		for _, key := range k.Missing {
			problems = append(problems, where+"."+key+": it is required, and is not set")
		}
	default:
		problems = []string{where + ": " + expectation(failure)}
	}
	return problems
}

func expectation(failure jsonschema.ErrorKind) string {
	switch k := failure.(type) {
	case *kind.Type:
		return "expected " + typeNames(k.Want) + ", not " + typeNames([]string{k.Got})
	case *kind.Enum:
		return "expected one of " + literals(k.Want...)
	case *kind.Const:
		return "expected " + literals(k.Want)
	case *kind.Pattern:
		return "expected text that matches " + k.Want
	case *kind.Minimum:
		return "expected at least " + number(k.Want)
	case *kind.Maximum:
		return "expected at most " + number(k.Want)
	case *kind.ExclusiveMinimum:
		return "expected more than " + number(k.Want)
	case *kind.ExclusiveMaximum:
		return "expected less than " + number(k.Want)
	case *kind.MultipleOf:
		return "expected a multiple of " + number(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("expected a length of at least %d", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("expected a length of at most %d", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("expected a list of at least %d", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("expected a list of at most %d", k.Want)
	case *kind.MinProperties:
		return fmt.Sprintf("expected at least %d keys", k.Want)
	case *kind.MaxProperties:
		return fmt.Sprintf("expected at most %d keys", k.Want)
	case *kind.UniqueItems:
		return fmt.Sprintf("expected no item twice, and [%d] is the same as [%d]", k.Duplicates[1], k.Duplicates[0])
	case *kind.DependentRequired:
		return "expected " + strings.Join(k.Missing, " and ") + " beside " + k.Prop
	case *kind.PropertyNames:
		return fmt.Sprintf("the key %.64q is not allowed", k.Property)
	case *kind.Format:
		// Only a schema is held to formats, so this quotes no config.
		return fmt.Sprintf("it is not a valid %s: %v", k.Want, k.Err)
	case *kind.FalseSchema, *kind.Not:
		return "it is not allowed here"
	}
	return "it breaks the schema's " + strings.Join(failure.KeywordPath(), ".")
}

// typeNames uses YAML's words, since a manifest is YAML.
func typeNames(types []string) string {
	words := map[string]string{
		"string": "text", "integer": "a whole number", "number": "a number", "boolean": "a boolean",
		"array": "a list", "object": "a mapping", "null": "null",
	}
	var names []string
	for _, name := range types {
		if !slices.Contains(names, words[name]) {
			names = append(names, words[name])
		}
	}
	return strings.Join(names, " or ")
}

func literals(values ...any) string {
	var written []string
	for _, value := range values {
		encoded, _ := json.Marshal(value) // It was decoded from JSON.
		written = append(written, string(encoded))
	}
	return strings.Join(written, ", ")
}

func number(n *big.Rat) string {
	f, _ := n.Float64()
	return literals(f)
}
