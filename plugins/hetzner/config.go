package main

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

const (
	clusterConfigName = "clusterConfig (HCLOUD_CLUSTER_CONFIG or its file)"
	byteOrderMark     = "\uFEFF"
)

// config is the manifest's config, with every layer of settings applied to the pools.
type config struct {
	pools map[string]*pool
	// names holds the pools in the order of their definition.
	names    []string
	warnings findings
	// dropped warns of the bad entries in settings for all pools.
	dropped []sdk.Problem
}

// legacy holds the variables that have a format of their own.
type legacy struct {
	cloudInit, image, fallbackImage, creationTimeoutMinutes, zoneLabel string
}

// parseConfig returns as problems only what breaks every pool. Each pool keeps its own.
func parseConfig(text string) (c config, problems findings) {
	var (
		specs                          []string
		old                            legacy
		defaults, clusterConfig, pools skim.Value
	)
	d := decoder{wrong: &problems, unknown: &problems, ignored: &c.warnings}
	d.decode("config", skim.Value(text), fields{
		"nodes": &specs, "defaults": keep(&defaults), "clusterConfig": keep(&clusterConfig), "pools": keep(&pools),
		"legacy": fields{
			"cloudInit": &old.cloudInit, "image": &old.image, "fallbackImage": &old.fallbackImage,
			"creationTimeoutMinutes": &old.creationTimeoutMinutes, "zoneLabel": &old.zoneLabel,
		},
	})

	base := newPool()
	old.applyTimeout(base, d)
	old.applyZoneLabel(base, d)
	d.decode("defaults", defaults, base.fields(d))
	var nodeConfigs skim.Value
	if !clusterConfig.IsNull() {
		nodeConfigs = applyClusterConfig(base, clusterConfig, d)
		old.reportUnused(base, d)
	} else {
		old.applyCloudInit(base, d)
	}

	c.dropped = base.described.Warnings
	c.pools = map[string]*pool{}
	ensure := func(name string) *pool {
		if c.pools[name] == nil {
			c.pools[name], c.names = base.named(name), append(c.names, name)
		}
		return c.pools[name]
	}
	for _, spec := range specs {
		if parts := strings.SplitN(spec, ":", 5); len(parts) < 5 || parts[4] == "" {
			c.warnings.addf("--nodes=%s is ignored: it is not min:max:type:location:name", spec)
		} else {
			ensure(parts[4]).setSpec(parts[:4])
		}
	}
	d.entries("pools", pools, func(name, _ string, value skim.Value) { ensure(name).native = value })
	c.applyNodeConfigs(nodeConfigs, d)
	for _, p := range c.pools {
		p.complete()
	}
	return c, problems
}

func keep(target *skim.Value) visitor {
	return func(_ string, value skim.Value) { *target = value }
}

// applyClusterConfig sets the keys that all pools share, and returns the nodeConfigs.
func applyClusterConfig(base *pool, value skim.Value, d decoder) (nodeConfigs skim.Value) {
	if value.IsString() {
		text, err := clusterConfigJSON(value.Text())
		if err != nil {
			d.wrong.addf("%s %v", clusterConfigName, err)
			return nodeConfigs
		}
		value = skim.Value(text)
	}
	d.unknown = d.ignored
	d.decode("clusterConfig", value, fields{
		"imagesForArch": base.fields(d)["imagesForArch"], "defaultSubnetIPRange": base.subnetRange(d), "nodeConfigs": keep(&nodeConfigs),
	})
	if nodeConfigs.IsNull() {
		d.wrong.addf("%s has no nodeConfigs", clusterConfigName)
	}
	return nodeConfigs
}

// clusterConfigJSON takes the file's plain JSON or the variable's base64, which has no braces.
func clusterConfigJSON(text string) (string, error) {
	if strings.Contains(text, "\x00") {
		return "", errors.New("is not UTF-8: save it as UTF-8, not UTF-16")
	}
	if !strings.Contains(text, "{") {
		decoded, err := decodeBase64(text)
		if err != nil || !strings.Contains(decoded, "{") {
			return "", errors.New("is neither a JSON object nor one in padded base64")
		}
		return clusterConfigJSON(decoded)
	}
	text = strings.TrimPrefix(text, byteOrderMark)
	if syntax := (*json.SyntaxError)(nil); !json.Valid([]byte(text)) && errors.As(json.Unmarshal([]byte(text), new(bool)), &syntax) {
		return "", fmt.Errorf("is not valid JSON: line %d: %w", 1+strings.Count(text[:syntax.Offset], "\n"), syntax)
	}
	return strings.TrimSpace(text), nil
}

func decodeBase64(text string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	return string(decoded), err
}

func (c *config) applyNodeConfigs(nodeConfigs skim.Value, d decoder) {
	var unused []string
	d.entries("nodeConfigs", nodeConfigs, func(name, path string, value skim.Value) {
		p := c.pools[name]
		if p == nil {
			unused = append(unused, name)
			c.warnings.addf("%s is ignored: no pool has that name", path)
			return
		}
		p.hasCloudInit = true // The in-tree provider takes an entry without one.
		own := decoder{wrong: &p.problems, unknown: &p.warnings, ignored: &p.warnings}
		own.decode(path, value, p.fields(own))
	})
	if nodeConfigs.IsNull() {
		return
	}
	for name, p := range c.pools {
		p.cloudInitHint = "nodeConfigs has no entry " + strconv.Quote(name)
		if i := slices.IndexFunc(unused, func(key string) bool {
			return strings.HasSuffix(strings.ToLower(name), strings.ToLower(key))
		}); i >= 0 {
			p.cloudInitHint += ", only " + strconv.Quote(unused[i])
		}
	}
}

func (l legacy) applyTimeout(base *pool, d decoder) {
	if l.creationTimeoutMinutes == "" {
		return
	}
	minutes, err := strconv.ParseUint(l.creationTimeoutMinutes, 10, 16)
	if err != nil {
		d.ignored.addf("HCLOUD_SERVER_CREATION_TIMEOUT=%q is ignored: it must be whole minutes, such as 10", l.creationTimeoutMinutes)
		return
	}
	base.creationTimeout = time.Duration(minutes) * time.Minute
}

// applyZoneLabel reads the variable by which Hetzner's cloud controller leaves the zone label off.
func (l legacy) applyZoneLabel(base *pool, d decoder) {
	switch enabled, err := strconv.ParseBool(l.zoneLabel); {
	case l.zoneLabel == "" || enabled:
	case err != nil:
		d.ignored.addf("HCLOUD_INSTANCES_ZONE_LABEL_ENABLED=%q is ignored: it must be true or false", l.zoneLabel)
	default:
		base.omitLabels = append(base.omitLabels, zoneLabel)
	}
}

func (l legacy) applyCloudInit(base *pool, d decoder) {
	if l.cloudInit == "" {
		return
	}
	decoded, err := decodeBase64(l.cloudInit)
	if err != nil {
		d.wrong.addf("HCLOUD_CLOUD_INIT is not padded base64: %v", err)
	}
	base.cloudInit, base.hasCloudInit = verbatim(decoded), true
	if l.image == "" {
		l.image = l.fallbackImage
		d.ignored.addf("HCLOUD_IMAGE is not set, so servers get the in-tree provider's default, %q", l.image)
	}
	base.images = images{amd64: l.image, arm64: l.image}
	base.origins[reference{"image", l.image}] = "HCLOUD_IMAGE"
}

func (l legacy) reportUnused(base *pool, d decoder) {
	if l.cloudInit != "" {
		d.ignored.addf("HCLOUD_CLOUD_INIT is ignored beside a cluster config, whose cloudInit keys count")
	}
	// kube-hetzner sets the variable to one of the cluster config's images.
	if image := strings.TrimSpace(l.image); image != "" && image != base.images.amd64 && image != base.images.arm64 {
		d.ignored.addf("HCLOUD_IMAGE is ignored beside a cluster config, whose imagesForArch counts")
	}
}
