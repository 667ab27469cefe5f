package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/plugins/hetzner/internal/skim"
	"github.com/motley/motley/sdk"
)

const settingsFix = "Correct the setting; docs/hetzner.md lists every key."

// findings collects what is wrong, so that all of it is reported at once.
type findings []string

func (f *findings) addf(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func (f findings) String() string { return strings.Join(f, "; ") }

func (f findings) problems() (problems []sdk.Problem) {
	for _, cause := range f {
		problems = append(problems, sdk.Problem{Cause: cause, Fix: settingsFix})
	}
	return problems
}

// decoder reads settings key by key, where encoding/json would stop at the first fault.
type decoder struct {
	wrong, ignored *findings
	// unknown is one of the two: the in-tree provider's formats may hold keys of other tools.
	unknown *findings
}

// fields maps an object's keys to their targets: pointers, nested fields, or a visitor.
type fields map[string]any

type visitor = func(path string, value skim.Value)

// decode stores value in target. Keys match in any case and null is unset, as in the in-tree provider.
func (d decoder) decode(path string, value skim.Value, target any) {
	if value.IsNull() {
		return
	}
	switch target := target.(type) {
	case visitor:
		target(path, value)
	case fields:
		d.entries(path, value, func(key, path string, value skim.Value) {
			for name, field := range target {
				if strings.EqualFold(name, key) {
					d.decode(path, value, field)
					return
				}
			}
			d.unknown.addf("%s is not a known key", path)
		})
	case map[string]string:
		d.entries(path, value, func(key, path string, value skim.Value) {
			var text string
			d.decode(path, value, &text)
			target[key] = text
		})
	case *[]string:
		for _, item := range asList(value) {
			var text string
			if d.decode(path, item, &text); text != "" {
				*target = append(*target, text)
			}
		}
	default:
		if err := decodeScalar(value, target); err != nil {
			d.wrong.addf("%s %v", path, err)
		}
	}
}

func (d decoder) entries(path string, object skim.Value, visit func(key, path string, value skim.Value)) {
	if object.IsNull() {
		return
	}
	if !object.IsObject() {
		d.wrong.addf("%s must be an object", path)
		return
	}
	seen := map[string]bool{}
	object.Each(func(key string, value skim.Value) {
		if seen[key] {
			d.ignored.addf("%s.%s is given twice", path, key)
		}
		seen[key] = true
		visit(key, path+"."+key, value)
	})
}

// asList takes a single value as a list of one.
func asList(value skim.Value) []skim.Value {
	if value.IsArray() {
		return value.Items()
	}
	return []skim.Value{value}
}

// verbatim is text whose surrounding white space counts.
type verbatim string

// decodeScalar also takes numbers and booleans as text, which is how references deliver them.
// Its errors never quote the value, which may be a secret under the wrong key.
func decodeScalar(value skim.Value, target any) error {
	if value.IsObject() || value.IsArray() {
		return errors.New("must be a single value, not a list or an object")
	}
	text := strings.TrimSpace(value.Text())
	switch target := target.(type) {
	case *verbatim:
		*target = verbatim(value.Text())
	case *string:
		*target = text
	case *bool:
		on, err := strconv.ParseBool(text)
		return store(target, on, err == nil, "true or false")
	case **bool:
		*target = new(bool)
		return decodeScalar(value, *target)
	case *int:
		number, err := strconv.ParseFloat(text, 64)
		return store(target, int(number), err == nil && number >= 0 && number == float64(int32(number)), "a whole number, zero or more")
	case *float64:
		number, err := strconv.ParseFloat(text, 64)
		return store(target, number, err == nil, "a number")
	case *time.Duration:
		length, err := time.ParseDuration(text)
		return store(target, length, err == nil && length >= 0, "a duration such as 10m")
	default:
		panic(fmt.Sprintf("no decoder for %T", target))
	}
	return nil
}

func store[T any](target *T, value T, valid bool, want string) error {
	if !valid {
		return errors.New("must be " + want)
	}
	*target = value
	return nil
}
