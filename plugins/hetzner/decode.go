package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

const settingsFix = "Correct the setting; docs/guides/clouds/hetzner.md lists every key."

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
	// dropping is set within a setting that a pool can do without.
	dropping bool
}

// variables holds the keys that the bundled manifest fills from the in-tree provider's variables.
var variables = map[string]string{
	"defaults.network": "HCLOUD_NETWORK", "defaults.firewalls": "HCLOUD_FIREWALL", "defaults.sshKeys": "HCLOUD_SSH_KEY",
	"defaults.publicIPv4": "HCLOUD_PUBLIC_IPV4", "defaults.publicIPv6": "HCLOUD_PUBLIC_IPV6",
}

// settingName gives both names where the plugin cannot tell which one the operator wrote.
func settingName(path string) string {
	if variable := variables[path]; variable != "" {
		return variable + " (" + path + ")"
	}
	return path
}

// refuse reports a value that is not what it must be.
func (d decoder) refuse(path, mustBe string) {
	if d.dropping {
		d.ignored.addf("%s is ignored: it must be %s", settingName(path), mustBe)
	} else {
		d.wrong.addf("%s must be %s", settingName(path), mustBe)
	}
}

// lenient returns a decoder for which any fault is only a warning.
func (d decoder) lenient() decoder {
	return decoder{ignored: d.ignored, unknown: d.ignored, dropping: true}
}

// into binds a target to this decoder, for use among the fields of another.
func (d decoder) into(target any) visitor {
	return func(path string, value skim.Value) { d.decode(path, value, target) }
}

// text returns a visitor of single values. Null counts as empty text.
func (d decoder) text(use func(path, text string)) visitor {
	return func(path string, value skim.Value) {
		var text string
		if mustBe := decodeScalar(value, &text); mustBe != "" {
			d.refuse(path, mustBe)
		} else {
			use(path, text)
		}
	}
}

// texts returns a visitor of objects whose values are single.
func (d decoder) texts(use func(key, path, text string)) visitor {
	return func(path string, object skim.Value) {
		d.entries(path, object, func(key, path string, value skim.Value) {
			d.text(func(path, text string) { use(key, path, text) })(path, value)
		})
	}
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
	case *[]string:
		for _, item := range asList(value) {
			var text string
			if d.decode(path, item, &text); text != "" {
				*target = append(*target, text)
			}
		}
	default:
		if mustBe := decodeScalar(value, target); mustBe != "" {
			d.refuse(path, mustBe)
		}
	}
}

func (d decoder) entries(path string, object skim.Value, visit func(key, path string, value skim.Value)) {
	if object.IsNull() {
		return
	}
	if !object.IsObject() {
		d.refuse(path, "an object")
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

// percent is a share that leaves something over.
type percent float64

// decodeScalar also takes numbers and booleans as text, which is how references deliver them.
// If the value does not fit, it says what that must be. It never quotes the value, which may be a secret under the wrong key.
func decodeScalar(value skim.Value, target any) (mustBe string) {
	if value.IsObject() || value.IsArray() {
		return "a single value, not a list or an object"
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
	case *int:
		number, err := strconv.ParseFloat(text, 64)
		return store(target, int(number), err == nil && number >= 0 && number == float64(int32(number)), "a whole number, zero or more")
	case *percent:
		number, err := strconv.ParseFloat(text, 64)
		return store(target, percent(number), err == nil && number >= 0 && number < 100, "a number from 0 to below 100")
	case *time.Duration:
		length, err := time.ParseDuration(text)
		return store(target, length, err == nil && length >= 0, "a duration such as 10m")
	default:
		panic(fmt.Sprintf("no decoder for %T", target))
	}
	return ""
}

func store[T any](target *T, value T, valid bool, mustBe string) string {
	if !valid {
		return mustBe
	}
	*target = value
	return ""
}
