package main

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/motley/motley/plugins/hetzner/internal/skim"
	"github.com/motley/motley/sdk"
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

	labels                map[string]string
	omitLabels            []string
	taints                []sdk.Taint
	reserved              amounts
	memoryOverheadPercent float64
	maxPods               int
	options               sdk.Options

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

// amounts are in cores and bytes.
type amounts struct{ cpu, memory, storage float64 }

func newPool() *pool {
	return &pool{
		maxSize: unsetSize, publicIPv4: true, publicIPv6: true, memoryOverheadPercent: defaultMemoryOverheadPercent, maxPods: 110,
		labels: map[string]string{}, serverLabels: map[string]string{},
		cloudInitHint: "set the pool's cloudInit, or HCLOUD_CLUSTER_CONFIG, HCLOUD_CLUSTER_CONFIG_FILE or HCLOUD_CLOUD_INIT",
	}
}

// named returns a pool that starts from p's settings and shares nothing that it may change.
func (p pool) named(name string) *pool {
	p.name = name
	p.labels, p.serverLabels = maps.Clone(p.labels), maps.Clone(p.serverLabels)
	p.firewalls, p.sshKeys, p.omitLabels, p.taints = slices.Clip(p.firewalls), slices.Clip(p.sshKeys), slices.Clip(p.omitLabels), slices.Clip(p.taints)
	return &p
}

func (p *pool) fields(d decoder) fields {
	return fields{
		"minSize": p.guardShrinking(d, &p.minSize), "maxSize": p.guardShrinking(d, &p.maxSize),
		"serverType": &p.serverType, "location": &p.location,
		"image": func(path string, value skim.Value) {
			d.decode(path, value, &p.images.amd64)
			p.images.arm64 = p.images.amd64
		},
		"imagesForArch": func(path string, value skim.Value) {
			p.images = images{}
			d.decode(path, value, fields{"amd64": &p.images.amd64, "arm64": &p.images.arm64})
		},
		"cloudInit": func(path string, value skim.Value) {
			d.decode(path, value, &p.cloudInit)
			p.hasCloudInit = true
		},
		"serverLabels": p.serverLabels, "network": &p.network, "subnetIPRange": &p.subnet, "placementGroup": &p.placementGroup,
		"firewalls": &p.firewalls, "sshKeys": &p.sshKeys, "publicIPv4": &p.publicIPv4, "publicIPv6": &p.publicIPv6,
		"creationTimeout": &p.creationTimeout,

		"labels": p.labels, "omitLabels": &p.omitLabels, "taints": p.taintList(d), "maxPods": &p.maxPods,
		"memoryOverheadPercent": &p.memoryOverheadPercent,
		"reserved": fields{
			"cpu": quantity(d, &p.reserved.cpu), "memory": quantity(d, &p.reserved.memory), "ephemeral-storage": quantity(d, &p.reserved.storage),
		},
		"options": p.guardShrinking(d, optionFields(d, &p.options)),
	}
}

// guardShrinking marks the pool if a setting that holds scale-down back cannot be read.
func (p *pool) guardShrinking(d decoder, target any) visitor {
	return func(path string, value skim.Value) {
		before := len(*d.wrong)
		d.decode(path, value, target)
		p.shrinkUnsafe = p.shrinkUnsafe || len(*d.wrong) > before
	}
}

func optionFields(d decoder, options *sdk.Options) fields {
	share := func(target **float64) visitor {
		return func(path string, value skim.Value) {
			var number float64
			if decodeScalar(value, &number) == nil && number >= 0 && number <= 1 {
				*target = &number
			} else {
				d.wrong.addf("%s must be a number from 0 to 1", path)
			}
		}
	}
	duration := func(target *string) visitor {
		return func(path string, value skim.Value) {
			var length time.Duration
			if decodeScalar(value, &length) == nil && length > 0 {
				*target = length.String()
			} else {
				d.wrong.addf("%s must be a duration above zero, such as 10m", path)
			}
		}
	}
	return fields{
		"scaleDownUtilizationThreshold":    share(&options.ScaleDownUtilizationThreshold),
		"scaleDownGpuUtilizationThreshold": share(&options.ScaleDownGPUUtilizationThreshold),
		"scaleDownUnneededTime":            duration(&options.ScaleDownUnneededTime),
		"scaleDownUnreadyTime":             duration(&options.ScaleDownUnreadyTime),
		"maxNodeProvisionTime":             duration(&options.MaxNodeProvisionTime),
		"ignoreDaemonSetsUtilization":      &options.IgnoreDaemonSetsUtilization,
	}
}

func (p *pool) taintList(d decoder) visitor {
	return func(path string, list skim.Value) {
		for i, value := range asList(list) {
			var taint sdk.Taint
			path := path + "[" + strconv.Itoa(i) + "]"
			d.decode(path, value, fields{"key": &taint.Key, "value": &taint.Value, "effect": &taint.Effect})
			switch {
			case !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, taint.Effect):
				d.ignored.addf("%s is ignored: its effect must be NoSchedule, PreferNoSchedule or NoExecute", path)
			case !isLabelKey(taint.Key) || !isLabelValue(taint.Value):
				d.wrong.addf("%s is not a valid taint: %s", path, labelValueRule)
			default:
				p.taints = append(p.taints, taint)
			}
		}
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
	p.checkLabels()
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
	if !(p.memoryOverheadPercent >= 0 && p.memoryOverheadPercent < 100) {
		p.problems.addf("memoryOverheadPercent must be from 0 to below 100")
		p.memoryOverheadPercent = defaultMemoryOverheadPercent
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
			p.problems.addf("publicIPv4 and publicIPv6 are both off, which needs a network")
		}
		if p.subnet != "" {
			p.warnings.addf("subnetIPRange is ignored without a network (HCLOUD_NETWORK)")
		}
		p.subnet = ""
	}
	if p.subnet == "" {
		return
	}
	masked, ok := maskRange(p.subnet)
	if !ok {
		p.problems.addf("subnetIPRange %q is not a range such as 10.0.1.0/24", p.subnet)
	}
	p.subnet = masked
}

func (p *pool) checkLabels() {
	if !isLabelValue(p.name) {
		p.problems.addf("the pool's name cannot be a server label: %s", labelValueRule)
	}
	for _, key := range invalidLabels(p.labels) {
		p.warnings.addf("labels.%s is ignored, since no node can have it: %s", key, labelValueRule)
		delete(p.labels, key)
	}
	for _, key := range invalidLabels(p.serverLabels) {
		p.problems.addf("serverLabels.%s is not a valid label: %s", key, labelValueRule)
	}
	for _, key := range sortedKeys(p.serverLabels) {
		switch {
		case strings.HasPrefix(key, "hetzner.cloud/"):
			p.problems.addf("serverLabels.%s has a prefix that Hetzner keeps for itself", key)
		case key == clusterLabel || key == poolLabel && p.serverLabels[key] != p.name:
			p.warnings.addf("serverLabels.%s is ignored: Motley sets that label", key)
			delete(p.serverLabels, key)
		}
	}
}
