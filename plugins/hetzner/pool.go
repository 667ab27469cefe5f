package main

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

const (
	maxUserData = 32 << 10
	unsetSize   = -1
	// A server sold with 4096 MiB shows 3814 to its kubelet.
	defaultMemoryOverheadPercent = 7
)

// pool holds one pool's settings. Later layers add to lists and maps, and replace the rest.
type pool struct {
	name                 string
	minSize, maxSize     int
	serverType, location string

	images                          images
	cloudInit                       verbatim
	serverLabels                    map[string]string
	network, subnet, placementGroup string
	firewalls, sshKeys              []string
	publicIPv4, publicIPv6          bool
	creationTimeout                 time.Duration

	// described holds the labels, taints and options, and warnings of those that were dropped.
	described             sdk.Group
	omitLabels            []string
	reserved              map[string]reservation // by resource
	memoryOverheadPercent percent
	maxPods               int

	// origins says which setting gave a name or an ID.
	origins      map[reference]string
	subnetOrigin string
	// written holds the last of the pool's own settings for each of the singleKeys.
	written map[string]setting

	// The layers that apply last: the first four parts of --nodes, then the entry in pools.
	spec   []string
	native skim.Value

	hasCloudInit  bool
	cloudInitHint string
	// problems stop growth. With shrinkUnsafe, they also leave in doubt what may be removed.
	problems, warnings findings
	shrinkUnsafe       bool
}

type images struct{ amd64, arm64 string }

// reference is a value under one of the pool keys.
type reference struct{ key, text string }

// singleKeys take one value, so that a later layer replaces an earlier one's.
var singleKeys = []string{
	"minSize", "maxSize", "serverType", "location", "image", "cloudInit", "network", "subnetIPRange", "placementGroup", "publicIPv4", "publicIPv6",
}

type setting struct {
	path  string
	value skim.Value
}

func newPool() *pool {
	return &pool{
		maxSize: unsetSize, publicIPv4: true, publicIPv6: true, memoryOverheadPercent: defaultMemoryOverheadPercent, maxPods: 110,
		described: sdk.Group{Template: &sdk.Template{}}, serverLabels: map[string]string{},
		reserved: map[string]reservation{}, origins: map[reference]string{},
		cloudInitHint: "set the pool's cloudInit, or HCLOUD_CLUSTER_CONFIG, HCLOUD_CLUSTER_CONFIG_FILE or HCLOUD_CLOUD_INIT",
	}
}

// named returns a pool that starts from p's settings and shares nothing that it may change.
func (p pool) named(name string) *pool {
	p.name, p.written = name, map[string]setting{}
	p.serverLabels, p.reserved, p.origins = maps.Clone(p.serverLabels), maps.Clone(p.reserved), maps.Clone(p.origins)
	p.firewalls, p.sshKeys, p.omitLabels = slices.Clip(p.firewalls), slices.Clip(p.sshKeys), slices.Clip(p.omitLabels)
	shared := p.described
	p.described = sdk.Group{Template: &sdk.Template{Labels: maps.Clone(shared.Template.Labels), Taints: slices.Clone(shared.Template.Taints)}}
	if shared.Options != nil {
		p.described.Options = new(*shared.Options)
	}
	return &p
}

func (p *pool) fields(d decoder) fields {
	keys := fields{
		"minSize": p.guardShrinking(d, &p.minSize), "maxSize": p.guardShrinking(d, &p.maxSize),
		"serverType": &p.serverType, "location": &p.location,
		"image": func(path string, value skim.Value) {
			p.traced(d, "image", &p.images.amd64)(path, value)
			p.images.arm64 = p.images.amd64
		},
		"imagesForArch": func(path string, value skim.Value) {
			p.images = images{}
			d.decode(path, value, fields{"amd64": p.traced(d, "image", &p.images.amd64), "arm64": p.traced(d, "image", &p.images.arm64)})
		},
		"cloudInit": func(path string, value skim.Value) {
			d.decode(path, value, &p.cloudInit)
			p.hasCloudInit = true
		},
		"network": p.traced(d, "network", &p.network), "subnetIPRange": p.subnetRange(d),
		"placementGroup": p.traced(d, "placementGroup", &p.placementGroup),
		"firewalls":      p.traced(d, "firewalls", &p.firewalls), "sshKeys": p.traced(d, "sshKeys", &p.sshKeys),
		"publicIPv4": &p.publicIPv4, "publicIPv6": &p.publicIPv6,
	}
	maps.Copy(keys, p.droppableFields(d.lenient()))
	if p.name != "" { // The defaults are there to be replaced.
		for _, key := range singleKeys {
			keys[key] = p.reportReplaced(d, key, keys[key])
		}
	}
	return keys
}

// reportReplaced warns of a setting that a later one contradicts, since editing it would have no effect.
func (p *pool) reportReplaced(d decoder, key string, target any) visitor {
	return func(path string, value skim.Value) {
		d.decode(path, value, target)
		if earlier, ok := p.written[key]; ok && !strings.EqualFold(strings.TrimSpace(earlier.value.Text()), strings.TrimSpace(value.Text())) {
			d.ignored.addf("%s is ignored: %s has another value, and that one counts", earlier.path, path)
		}
		p.written[key] = setting{path, value}
	}
}

// traced notes where each value was written, for the faults that only the cloud can show.
func (p *pool) traced(d decoder, key string, target any) visitor {
	return func(path string, value skim.Value) {
		d.decode(path, value, target)
		for _, item := range asList(value) {
			p.origins[reference{key, strings.TrimSpace(item.Text())}] = settingName(path)
		}
	}
}

func (p *pool) subnetRange(d decoder) visitor {
	return d.text(func(path, text string) { p.subnet, p.subnetOrigin = text, path })
}

// guardShrinking marks the pool if one of its sizes cannot be read.
func (p *pool) guardShrinking(d decoder, target any) visitor {
	return func(path string, value skim.Value) {
		before := len(*d.wrong)
		d.decode(path, value, target)
		p.shrinkUnsafe = p.shrinkUnsafe || len(*d.wrong) > before
	}
}

func (p *pool) setSpec(parts []string) {
	if p.spec != nil {
		p.warnings.addf("--nodes names pool %q more than once; the last one counts", p.name)
	}
	p.spec = parts
}

// complete applies the last layers and checks what needs no request.
func (p *pool) complete() {
	d := decoder{wrong: &p.problems, unknown: &p.problems, ignored: &p.warnings}
	keys := p.fields(d)
	for i, part := range p.spec {
		key := []string{"minSize", "maxSize", "serverType", "location"}[i]
		d.decode(key+" in --nodes", skim.Value(strconv.Quote(part)), keys[key])
	}
	d.decode("pools."+p.name, p.native, keys)
	p.serverType, p.location = strings.ToLower(p.serverType), strings.ToLower(p.location)

	p.checkSizes()
	p.checkServer()
	p.checkNetwork()
}

func (p *pool) checkSizes() {
	switch {
	case p.shrinkUnsafe:
	case p.maxSize == unsetSize:
		p.problems.addf("maxSize is missing")
	case p.minSize > p.maxSize:
		p.problems.addf("minSize %d is above maxSize %d", p.minSize, p.maxSize)
	default:
		return
	}
	p.maxSize, p.shrinkUnsafe = max(p.minSize, p.maxSize), true
}

func (p *pool) checkServer() {
	if p.serverType == "" {
		p.problems.addf("serverType is missing")
	}
	if p.location == "" {
		p.problems.addf("location is missing")
	}
	if err := sdk.CheckLabel(poolLabel, p.name); err != nil {
		p.problems.addf("the pool's name cannot be a server label: %v", err)
	}
	switch {
	case !p.hasCloudInit:
		p.problems.addf("cloudInit is missing: %s", p.cloudInitHint)
	case p.cloudInit == "":
		p.warnings.addf("cloudInit is empty, so servers join only if their image does it alone")
	case len(p.cloudInit) > maxUserData:
		p.problems.addf("cloudInit has %d bytes, and Hetzner takes at most %d", len(p.cloudInit), maxUserData)
	case strings.ContainsRune(string(p.cloudInit), utf8.RuneError):
		p.warnings.addf("cloudInit has bytes that are not UTF-8, which reach the server as U+FFFD")
	}
}

func (p *pool) checkNetwork() {
	if p.network == "" {
		if !p.publicIPv4 && !p.publicIPv6 {
			p.problems.addf("publicIPv4 and publicIPv6 (HCLOUD_PUBLIC_IPV4 and HCLOUD_PUBLIC_IPV6) are both off, which needs a network (HCLOUD_NETWORK)")
		}
		if p.subnet != "" {
			p.warnings.addf("%s is ignored without a network (HCLOUD_NETWORK)", p.subnetOrigin)
		}
		p.subnet = ""
	}
	if p.subnet == "" {
		return
	}
	masked, ok := maskRange(p.subnet)
	if !ok {
		p.problems.addf("%s: %q is not a range such as 10.0.1.0/24", p.subnetOrigin, p.subnet)
	}
	p.subnet = masked
}
