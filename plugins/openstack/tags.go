package main

import (
	"fmt"
	"hash/fnv"
	"strings"
	"unicode/utf8"
)

const (
	clusterTagPrefix = "motley-cluster="
	poolTagPrefix    = "motley-pool="
	longestTag       = 60
)

func fitsTag(text string) bool {
	return utf8.RuneCountInString(text) <= longestTag && !strings.ContainsAny(text, "/,")
}

// clusterTag has a digest in place of a name that Nova would refuse.
func clusterTag(cluster string) string {
	if fitsTag(clusterTagPrefix + cluster) {
		return clusterTagPrefix + cluster
	}
	digest := fnv.New128a()
	digest.Write([]byte(cluster))
	return fmt.Sprintf("%s%x", clusterTagPrefix, digest.Sum(nil))
}

func (s server) pool() string { return s.tagValue(poolTagPrefix) }

// tagValue is empty for a server that has no tag with the prefix, or several.
func (s server) tagValue(prefix string) (only string) {
	for _, tag := range s.Tags {
		if value, ok := strings.CutPrefix(tag, prefix); ok && only != "" {
			return ""
		} else if ok {
			only = value
		}
	}
	return only
}
