// Package schema holds a manifest against what its plugin says that it takes: a JSON Schema for the config, and named grants.
//
// A schema is a plugin's word, so its size and the work that it causes are bounded here.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	location = "plugin:///config"

	// The library takes time by the square of a schema's values.
	mostValues     = 10_000
	deepest        = 40
	longestPattern = 256
	// largestPatterns bounds the compiled size of all patterns together.
	largestPatterns = 50_000
)

// Schema is a compiled description of a plugin's config.
type Schema struct {
	// StandIn, if set, is a text that stands for any other, so only its type is validated.
	StandIn string

	root       *jsonschema.Schema
	ignoreCase bool
}

// Compile reads a JSON Schema of draft 2020-12. It follows no reference out of the document.
func Compile(written json.RawMessage) (_ *Schema, err error) {
	defer recoverAs(&err)
	// Numbers become floats, since the library would work out every digit of 1e999999.
	var document map[string]any
	if err := json.Unmarshal(written, &document); err != nil {
		return nil, errors.New("it is not a JSON object, or has a number that is out of range")
	}
	if values, depth := measure(document); values > mostValues || depth > deepest {
		return nil, fmt.Errorf("it has more than %d values, or is nested more than %d deep", mostValues, deepest)
	}
	// Generators often name an older draft, and use only what has not changed since.
	delete(document, "$schema")

	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(patterns{}.compile)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	root, err := compiler.Compile(location)
	if invalid := (*jsonschema.SchemaValidationError)(nil); errors.As(err, &invalid) {
		return nil, describeFailure("schema", document, invalid.Err, nil, "")
	}
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), location, ""))
	}
	return &Schema{root: root, ignoreCase: document["x-ignoreCase"] == true}, nil
}

// Validate returns Problems if the config breaks the schema, or ErrTooCostly. It never quotes a value of the config.
func (s *Schema) Validate(config json.RawMessage) (err error) {
	defer recoverAs(&err)
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(config))
	if err != nil {
		return err
	}
	// Keys are respelled on the first pass, so only the second sees all that the library will.
	var w *walk
	for _, tidy := range []bool{true, false} {
		w = &walk{tidy: tidy, ignoreCase: s.ignoreCase, stepsLeft: mostSteps, visited: map[string]*jsonschema.Schema{}}
		if !w.visit(s.root, tree, 0) {
			return ErrTooCostly
		}
	}
	if err := s.root.Validate(tree); err != nil {
		return describeFailure("config", tree, err, w.visited, s.StandIn)
	}
	return nil
}

// recoverAs keeps a fault of the library from ending the host.
func recoverAs(err *error) {
	if recover() != nil {
		*err = errors.New("the schema cannot be evaluated")
	}
}

func measure(tree any) (values, depth int) {
	add := func(child any) {
		v, d := measure(child)
		values, depth = values+v, max(depth, d)
	}
	switch node := tree.(type) {
	case []any:
		for _, child := range node {
			add(child)
		}
	case map[string]any:
		for _, child := range node {
			add(child)
		}
	}
	return values + 1, depth + 1
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref can only point into the schema itself")
}

// pattern is a regular expression with the size of its program, which decides what a match costs.
type pattern struct {
	*regexp.Regexp
	size int
}

// patterns holds those of one schema, by their text.
type patterns map[string]*pattern

func (known patterns) compile(text string) (jsonschema.Regexp, error) {
	if p := known[text]; p != nil && p.Regexp != nil {
		return p, nil
	}
	total := 0
	for _, p := range known {
		total += p.size
	}
	if len(text) > longestPattern || total > largestPatterns {
		return nil, errors.New("the patterns are too large")
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	p := &pattern{}
	for _, instruction := range program.Inst {
		p.size += 1 + len(instruction.Rune)/8
	}
	known[text] = p // One that is refused counts too, so that no more are compiled.
	if total+p.size > largestPatterns {
		return nil, errors.New("the patterns are too large")
	}
	p.Regexp, err = regexp.Compile(text)
	return p, err
}
