package main

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/hetznersim"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestClaim(t *testing.T) {
	for providerID, want := range map[string]string{
		"hcloud://42": "hcloud://42", "hcloud://042": "hcloud://42", "hcloud://9007199254740993": "hcloud://9007199254740993",
		"hcloud://bm-42": "", "hrobot://42": "", "42": "", "hcloud://": "", "hcloud://0": "", "hcloud://+42": "", "hcloud://42/..": "",
	} {
		if got := new(plugin).Claim(t.Context(), sdk.Node{ProviderID: providerID}); got.Instance != want || got.Claimed != (want != "") {
			t.Errorf("%q: %+v, want %q", providerID, got, want)
		}
	}
}

func TestWithoutTokenNothingIsSent(t *testing.T) {
	for config, want := range map[string]sdk.Kind{`{"legacy": {"fallbackImage": "x"}, "defaults": {}}`: "", `{"nodes": ["0:1:cx23:fsn1:a"]}`: sdk.Unauthorized} {
		p, ctx := &plugin{}, sdktest.Context(t, nil)
		if err := p.Configure(ctx, sdk.Settings{Config: []byte(config)}); err != nil {
			t.Fatal(err)
		}
		if _, err := p.List(ctx); sdk.KindOf(err) != want {
			t.Errorf("%s: %v, want kind %q", config, err, want)
		}
	}
}

func TestHetznerK3sShape(t *testing.T) {
	withRig(t, func(r *rig) {
		network, firewall, key := r.AddNetwork("demo"), r.AddFirewall("demo"), r.AddSSHKey("demo")
		r.configure(fmt.Sprintf(`{nodes: ["1:3:CPX32:FSN1:demo-Burst"], defaults: {network: demo, firewalls: demo, sshKeys: demo, publicIPv6: "false"}, clusterConfig: %q}`,
			`{"imagesForArch": {"arm64": "debian-12", "amd64": "debian-12"}, "nodeConfigs": {"demo-Burst": {"cloudInit": "#cloud-config\n",
			"labels": {"tier": "batch"}, "taints": [{"key": "k", "value": "v", "effect": "NoSchedule"}]}}}`))
		g, s := r.group("demo-Burst"), r.boot("demo-Burst")
		r.equal("pool", []any{g.MinSize, g.MaxSize, g.Template.Labels["tier"], g.Template.Taints, len(g.Warnings)},
			[]any{1, 3, "batch", []sdk.Taint{{Key: "k", Value: "v", Effect: "NoSchedule"}}, 0})
		r.equal("server", []any{s.Type, s.Location, s.Labels, s.UserData, s.Networks[0].Network, s.Firewalls, s.SSHKeys, s.NoIPv4, s.NoIPv6, s.Status},
			[]any{"cpx32", "fsn1", map[string]string{poolLabel: "demo-Burst", userDataLabel: "f2e4e706"}, "#cloud-config\n", network, []int64{firewall}, []int64{key}, false, true, "running"})
	})
}

// With local firewalls and no private network, hetzner-k3s 2.6 still names both after the cluster.
func TestVariablesThatNameNothingAreAllReported(t *testing.T) {
	withRig(t, func(r *rig) {
		r.configure(`{nodes: ["0:3:cx23:fsn1:a"], defaults: {network: demo, firewalls: demo, sshKeys: demo}, legacy: {cloudInit: eA==, image: gone}}`)
		r.says(r.group("a").CannotGrow, `HCLOUD_NETWORK (defaults.network): "demo" does not exist`, "HCLOUD_FIREWALL", "HCLOUD_SSH_KEY", "HCLOUD_IMAGE", "remove each setting")
	})
}

func TestKubeHetznerShape(t *testing.T) {
	withRig(t, func(r *rig) {
		network, snapshot := r.AddNetwork("k3s", "10.0.0.0/16", "10.255.0.0/16"), r.AddImage(hetznersim.Image{})
		const gzipped = "H4sIAAAAAAAAA8vKz8wDAF3u1q0EAAAA"
		r.configure(fmt.Sprintf(`{nodes: ["0:3:cx33:nbg1:k3s-a"], legacy: {image: "%d"}, defaults: {network: "%d"}, clusterConfig: %q}`, snapshot, network,
			fmt.Sprintf(`{"imagesForArch": {"amd64": "%d"}, "nodeConfigs": {"k3s-a": {"cloudInit": %q, "labels": {}, "taints": [],
			"serverLabels": {"engine": "k3s", "hcloud/node-group": "other"}, "subnetIPRange": "10.255.0.0/16"}}}`, snapshot, gzipped)))
		s := r.boot("k3s-a")
		r.equal("server", []any{s.Image, s.UserData, s.Labels, s.Networks[0].Subnet, s.Status},
			[]any{snapshot, gzipped, map[string]string{"engine": "k3s", poolLabel: "k3s-a", userDataLabel: "4a0bf0d8"}, "10.255.0.0/16", "running"})
		r.says(r.list(), "serverLabels.hcloud/node-group is ignored")
	})
}

func TestTalosShapes(t *testing.T) {
	withRig(t, func(r *rig) {
		talos := map[string]string{"os": "talos", "cluster": "demo"}
		r.AddImage(hetznersim.Image{Labels: talos})
		newest := r.AddImage(hetznersim.Image{Labels: talos})
		r.AddImage(hetznersim.Image{Labels: talos, Architecture: "arm"})
		r.configure(fmt.Sprintf(`{nodes: ["0:3:cx23:hel1:x86", "0:3:cax11:hel1:arm", "0:3:cx23:hel1:demo-bare"], legacy: {creationTimeoutMinutes: "10"}, clusterConfig: %q}`,
			encode(`{"imagesForArch": {"amd64": "os=talos,cluster=demo", "arm64": null}, "nodeConfigs": {"arm": {"cloudInit": "x"}, "bare": {"cloudInit": "x"},
			"x86": {"cloudInit": "version: v1alpha1\n", "taints": [{"key": "k", "value": "", "effect": "NoExecute"}]}}}`)))
		s := r.boot("x86")
		r.equal("server", []any{s.Image, s.UserData}, []any{newest, "version: v1alpha1\n"})
		r.says(r.group("arm").CannotGrow, `pool "arm"`, "imagesForArch.arm64 is not set")
		r.says(r.group("demo-bare").CannotGrow, `nodeConfigs has no entry "demo-bare", only "bare"`)
	})
}

func TestLegacyShapeIsDecodedOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.configure(fmt.Sprintf(`{nodes: ["0:3:cax11:fsn1:a"], legacy: {cloudInit: %q, fallbackImage: ubuntu-20.04, creationTimeoutMinutes: 10m}}`, encode(encode("join"))+"\n"))
		r.equal("user data", r.boot("a").UserData, encode("join"))
		r.says(r.list().Warnings, `default, "ubuntu-20.04"`, `HCLOUD_SERVER_CREATION_TIMEOUT="10m" is ignored`)
	})
}

func TestCloudInitThatIsNotTextIsReported(t *testing.T) {
	withRig(t, func(r *rig) {
		r.configure(fmt.Sprintf(`{nodes: ["0:3:cx23:fsn1:a"], legacy: {cloudInit: %q, image: debian-12}}`, encode("\x1f\x8b\x08")))
		r.says(r.group("a").Warnings, "not UTF-8")
	})
}

func TestClusterConfigAsPeopleSaveIt(t *testing.T) {
	const clean = "{\n \"imagesForArch\": {\"amd64\": \"debian-12\"},\n \"nodeConfigs\": {\"a\": {\"cloudInit\": \"one\\r\\ntwo \"}}\n}\n"
	for name, text := range map[string]string{
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":            byteOrderMark + clean,
		"BOM in base64":  encode(byteOrderMark + clean),
		"wrapped base64": encode(clean)[:40] + "\r\n" + encode(clean)[40:] + "\n",
		"other case":     strings.NewReplacer("imagesForArch", "ImagesForArch", "amd64", "AMD64", "cloudInit", "cloudinit").Replace(clean),
		"whole number":   strings.Replace(clean, `"cloudInit"`, `"maxPods": 110.0, "cloudInit"`, 1),
		"padded image":   strings.Replace(clean, "debian-12", " debian-12 ", 1),
	} {
		withRig(t, func(r *rig) {
			r.configure(fmt.Sprintf(`{nodes: ["0:1:cx23:fsn1:a"], clusterConfig: %+q}`, text))
			r.equal(name, r.boot("a").UserData, "one\r\ntwo ")
		})
	}
}

func TestFaultsOfEveryPoolAreRefusedTogether(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cluster = "my cluster"
		r.fails(r.tryConfigure(`{pool: {}, pools: {a: {cloudInit: x}}, defaults: {publicIPv4: "yes", imag: x}, clusterConfig: "{\n\"nodeConfigs\": {},\n}"}`), sdk.Misconfigured,
			"config.pool is not a known key", "HCLOUD_PUBLIC_IPV4 (defaults.publicIPv4) must be true or false", "defaults.imag", "line 3", "--cluster-name", `pool "a": maxSize is missing`)
		for text, cause := range map[string]string{"not base64": "padded base64", "{\x00}\x00": "UTF-16", "{}": "no nodeConfigs", "[{}]": "must be an object"} {
			r.fails(r.tryConfigure(fmt.Sprintf(`{clusterConfig: %q}`, text)), sdk.Misconfigured, "HCLOUD_CLUSTER_CONFIG", cause)
		}
	})
}

func TestBrokenPoolStopsOnlyItself(t *testing.T) {
	for settings, causes := range map[string][]string{
		`network: typo, firewalls: [1], sshKeys: me, placementGroup: pg`: {`network: "typo"`, `firewalls: "1"`, `sshKeys: "me"`, `placementGroup: "pg"`},
		`serverTyp: cx33, publicIPv4: maybe`:                             {"pools.a.serverTyp is not", "pools.a.publicIPv4 must"},
		`network: net, subnetIPRange: 10.9.0.0/24`:                       {"starts no subnet", "10.0.0.0/16"},
		`network: net, subnetIPRange: 10.0.0/24`:                         {"is not a range"},
		`publicIPv4: false, publicIPv6: false`:                           {"needs a network"},
		`cloudInit: ` + strings.Repeat("x", maxUserData+1):               {"32769 bytes"},
		`image: nothing`:                    {`pools.a.image: image "nothing" matches nothing`},
		`imagesForArch: {arm64: debian-12}`: {"imagesForArch.amd64 is not set"},
		`image: 5000000002`:                 {"is for arm"},
		`location: ash`:                     {`not sold in location "ash"`, "fsn1, nbg1, hel1"},
	} {
		withRig(t, func(r *rig) {
			r.AddNetwork("net")
			r.AddPoolServer("a")
			r.pools("a: {" + settings + "}, b: {}")
			broken := r.group("a")
			r.says(broken.CannotGrow, append(causes, `pool "a"`)...)
			_, err := r.tryCreate("a")
			r.fails(err, sdk.Misconfigured, causes...)
			r.must(r.plugin.Delete(r.ctx, ref("a", broken.Instances[0].ID)))
			r.equal("the other pool's server", r.boot("b").Status, "running")
		})
	}
}

func TestDoubtAboutShrinkingFreezesThePool(t *testing.T) {
	withRig(t, func(r *rig) {
		r.configure(`{defaults: {image: debian-12, cloudInit: join}, nodes: ["x:3:cx23:fsn1:a", "4:3:cx23:fsn1:b", "0:-1:cx23:fsn1:c"],
			pools: {e: {}}}`)
		for pool, cause := range map[string]string{
			"a": "minSize in --nodes must be a whole number", "b": "minSize 4 is above maxSize 3", "c": "maxSize in --nodes",
			"e": "maxSize is missing; serverType is missing; location is missing",
		} {
			g := r.group(pool)
			r.says(g.Frozen, cause)
			r.equal("bounds are in order", 0 <= g.MinSize && g.MinSize <= g.MaxSize, true)
		}
	})
}

func TestWhatInTreeDropsIsReported(t *testing.T) {
	withRig(t, func(r *rig) {
		r.configure(`{nodes: ["0:1:cx23:fsn1:a", "0:2:cx23:fsn1:a", "0:1:cx23:fsn1:"], legacy: {cloudInit: eA==, image: other}, clusterConfig: {imageForArch: x,
			imagesForArch: {amd64: debian-12}, defaultSubnetIPRange: 10.0.0.0/24,
			nodeConfigs: {gone: {}, a: {cloud_init: x, taints: [{key: k}], labels: {k: "a b"}}}}}`)
		listing := r.list()
		r.says(listing.Warnings, "clusterConfig.imageForArch", "nodeConfigs.gone is ignored", "HCLOUD_CLOUD_INIT is ignored", "HCLOUD_IMAGE is ignored", "--nodes=0:1:cx23:fsn1: is ignored")
		g := listing.Groups[0]
		r.says(g.Warnings, "more than once", "nodeConfigs.a.cloud_init", "taints[0] is ignored", "cloudInit is empty", "clusterConfig.defaultSubnetIPRange is ignored", "labels.k is ignored")
		r.equal("pool", []any{g.MaxSize, g.CannotGrow == nil, len(g.Template.Taints)}, []any{2, true, 0})
	})
}

func TestASettingThatLosesIsReported(t *testing.T) {
	withRig(t, func(r *rig) {
		r.configure(`{nodes: ["0:3:CX23:FSN1:a", "0:3:CX23:FSN1:agreed"], defaults: {maxSize: 9, cloudInit: shared}, pools: {a: {location: hel1, cloudInit: second}},
			clusterConfig: {imagesForArch: {amd64: debian-12},
			nodeConfigs: {a: {MaxSize: 10, cloudInit: first}, agreed: {maxSize: 3, serverType: cx23, cloudInit: own}}}}`)
		g := r.group("a")
		r.says(g.Warnings, "nodeConfigs.a.MaxSize is ignored: maxSize in --nodes has", "location in --nodes is ignored: pools.a.location has", "nodeConfigs.a.cloudInit is ignored")
		r.equal("the maximum, and the warnings of both pools", []int{g.MaxSize, len(g.Warnings), len(r.group("agreed").Warnings)}, []int{3, 3, 0})
	})
}

func TestPoolsAddToTheDefaults(t *testing.T) {
	withRig(t, func(r *rig) {
		all, web, db := r.AddFirewall("all"), r.AddFirewall("web"), r.AddFirewall("db")
		r.configure(fmt.Sprintf(`{defaults: {maxSize: 1, serverType: cx23, location: fsn1, image: debian-12, cloudInit: join, firewalls: all, serverLabels: {team: x}},
			pools: {a: {firewalls: [web, %d], serverLabels: {role: web}}, b: {firewalls: db}}}`, all))
		a, b := r.boot("a"), r.boot("b")
		r.equal("firewalls", [][]int64{a.Firewalls, b.Firewalls}, [][]int64{{all, web}, {all, db}})
		r.equal("labels", []int{len(a.Labels), len(b.Labels)}, []int{4, 3})
	})
}
