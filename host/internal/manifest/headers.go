package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/egress"
)

const mostHeaders = 8

// headersCredential is by the header's name.
type headersCredential map[string]prefixedValue

// prefixedValue is a value whose reference may have a $prefix.
type prefixedValue struct {
	value
	Prefix string `json:"$prefix"`
}

func (v *prefixedValue) UnmarshalJSON(data []byte) error {
	var keys map[string]json.RawMessage
	if data[0] != '{' || json.Unmarshal(data, &keys) != nil {
		return v.value.UnmarshalJSON(data)
	}
	for key, written := range keys {
		if !strings.EqualFold(key, "$prefix") {
			continue
		}
		if json.Unmarshal(written, &v.Prefix) != nil {
			return errors.New("$prefix is text")
		}
		delete(keys, key)
	}
	rest, err := json.Marshal(keys)
	if err != nil {
		return err
	}
	return v.value.UnmarshalJSON(rest)
}

func (c headersCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	where += ".headers"
	names := slices.Sorted(maps.Keys(c))
	if !r.checkHeaders(where, names, func(name string) string { return c[name].Prefix }) {
		return false
	}
	headers, allSet := egress.Headers{}, true
	for _, name := range names {
		written := c[name]
		secret, set := r.secret(where+"."+name, &written.value, out)
		headers.List = append(headers.List, egress.Header{Name: name, Prefix: written.Prefix, Value: secret})
		allSet = allSet && set
	}
	out.Credential = headers
	return allSet
}

func (r *resolver) checkHeaders(where string, names []string, prefix func(name string) string) (valid bool) {
	if len(names) == 0 || len(names) > mostHeaders {
		r.problem(where, "it takes from 1 to %d headers", mostHeaders)
		return false
	}
	seen := map[string]bool{}
	for _, name := range names {
		err := egress.CheckHeader(name, prefix(name))
		if seen[http.CanonicalHeaderKey(name)] {
			err = fmt.Errorf("the header %s is there twice", name)
		}
		if err != nil {
			r.problem(where, "%w", err)
			return false
		}
		seen[http.CanonicalHeaderKey(name)] = true
	}
	return true
}

func (c headersCredential) describe() egress.Description {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		written := c[name]
		all = append(all, "the header "+name+" from "+written.describe()+describePrefix(written.Prefix))
	}
	return egress.Description{Credential: strings.Join(all, " and ")}
}

func describePrefix(prefix string) string {
	if prefix == "" {
		return ""
	}
	return fmt.Sprintf(" after %q", prefix)
}
