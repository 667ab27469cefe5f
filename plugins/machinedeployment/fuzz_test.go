//go:build !wasip1

package main

import (
	"strings"
	"testing"
)

// FuzzDiscovery checks that no spec puts anything but a name into the path of a request.
func FuzzDiscovery(f *testing.F) {
	f.Add("clusterapi:namespace=a,clusterName=b,k=v")
	f.Add("clusterapi:namespace=../secrets")
	f.Fuzz(func(t *testing.T, spec string) {
		if s, ok := parseSelector(spec); ok && (strings.ContainsAny(s.namespace, "/?#% \\") || strings.HasPrefix(s.namespace, ".")) {
			t.Errorf("%q gives the namespace %q", spec, s.namespace)
		}
	})
}
