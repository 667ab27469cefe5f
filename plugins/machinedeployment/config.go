package main

import (
	"context"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

type config struct {
	Discovery   []string `doc:"Specs such as clusterapi:namespace=NAME,clusterName=NAME,LABEL=VALUE. A group is scaled if one matches, or if there is none."`
	Group       string   `doc:"The API group of the Machines (CAPI_GROUP). By default cluster.x-k8s.io and cluster.k8s.io, where served."`
	Version     string   `doc:"Its version (CAPI_VERSION). By default the one that the API server prefers."`
	DefaultArch string   `doc:"The architecture of templates that state none (CAPI_SCALE_ZERO_DEFAULT_ARCH). By default amd64."`
}

// selector is a clusterapi: discovery spec. An empty one selects everything.
type selector struct {
	namespace, clusterName string
	labels                 map[string]string
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	var config config
	if err := sdk.DecodeConfig(settings, &config); err != nil {
		return err
	}
	group := tidy(config.Group)
	*p = plugin{apiGroups: []string{clusterAPIGroup, kubeOneGroup}, version: tidy(config.Version), defaultArch: tidy(config.DefaultArch), pauses: p.pauses}
	if !isName(group) || !isName(p.version) {
		return sdk.Errorf(sdk.Misconfigured, "group %q and version %q (CAPI_GROUP, CAPI_VERSION) must be like %s and v1beta2", group, p.version, clusterAPIGroup)
	}
	if group != "" {
		p.apiGroups = []string{group}
	} else if p.version != "" {
		p.apiGroups = []string{clusterAPIGroup} // The two groups share no version.
	}
	for _, spec := range config.Discovery {
		selector, ok := parseSelector(spec)
		if !ok {
			return sdk.Errorf(sdk.Misconfigured, "the discovery spec %q is not clusterapi:namespace=NAME,clusterName=NAME,LABEL=VALUE", spec)
		}
		p.selectors = append(p.selectors, selector)
	}
	if p.selectors == nil {
		p.selectors = []selector{{}}
	}
	return nil
}

func tidy(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// isName reports whether text is safe as a segment of an API path.
func isName(text string) bool {
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789.-") == "" && !strings.HasPrefix(text, ".")
}

func parseSelector(spec string) (selector, bool) {
	s := selector{labels: map[string]string{}}
	kind, pairs, ok := strings.Cut(spec, ":")
	for _, pair := range commaList(pairs) {
		key, value, isPair := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch strings.ToLower(key) {
		case "namespace":
			s.namespace = tidy(value)
			ok = ok && value != "" && isName(s.namespace)
		case "clustername":
			s.clusterName = value
			ok = ok && value != ""
		default:
			s.labels[key] = value
			ok = ok && isPair && key != ""
		}
	}
	return s, ok && tidy(kind) == "clusterapi"
}

func commaList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (s selector) selects(d *scalable) bool {
	for key, want := range s.labels {
		if value, ok := d.labels[key]; !ok || value != want {
			return false
		}
	}
	return (s.namespace == "" || s.namespace == d.namespace) && (s.clusterName == "" || s.clusterName == d.clusterName())
}

// namespaces returns those to read. A lone "" stands for all.
func (p *plugin) namespaces() (namespaces []string) {
	for _, s := range p.selectors {
		if s.namespace == "" {
			return []string{""}
		}
		if !slices.Contains(namespaces, s.namespace) {
			namespaces = append(namespaces, s.namespace)
		}
	}
	return namespaces
}
