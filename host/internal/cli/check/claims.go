package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/sdk/abi"
)

// mostAlike keeps one bug from filling the screen, and a plugin that hangs from taking minutes.
const mostAlike = 3

// awkwardEndings follow each prefix. A kubelet's --provider-id can be any of them.
var awkwardEndings = []string{
	"7", "", "/", "//", "0", "-1", "007", "1.5", "99999999999999999999999", "seven", "zone-a/7", "/zone-a/7", "a/b/c/d/e/f", "7/", ":", "7:7",
	" ", " 7", "7\n", "7\x00", "%", "%2F%zz", "../..", "7?a=b#c", `"\`, "<&>", "ü世界🙂", "İ", strings.Repeat("7", 5000),
}

// foreignIDs are what a plugin without prefixes meets in a mixed cluster.
var foreignIDs = []string{"", "aws:///eu-west-1a/i-0123456789abcdef0", "hcloud://7", "gce://project/zone/name", "k3s://node-7", "7", "://"}

func awkwardNodes(prefixes []string) (nodes []abi.Node) {
	var ids []string
	if backend.AskedAbout(prefixes, "") {
		ids, prefixes = slices.Clone(foreignIDs), append(slices.Clone(prefixes), "unknown://")
	}
	for _, prefix := range prefixes {
		for _, ending := range awkwardEndings {
			ids = append(ids, prefix+ending)
		}
	}
	for i, id := range ids {
		nodes = append(nodes, abi.Node{ProviderID: id, Name: fmt.Sprintf("node-%d", i), Labels: map[string]string{"kubernetes.io/os": "linux", "empty": ""}})
	}
	crowded := abi.Node{ProviderID: ids[0], Name: "crowded", Annotations: map[string]string{"example.com/large": strings.Repeat(`{"providerID":"é"} `, 500)}}
	return append(nodes, abi.Node{ProviderID: ids[0]}, crowded)
}

func (c *checker) checkClaims(ctx context.Context, first, second *running) {
	passed, prefixes := c.passing("claims"), first.Description.Prefixes
	if len(prefixes) == 0 {
		c.show("claims", "it has no prefixes, so it is asked about every node")
	} else {
		c.show("claims", "it is asked about provider IDs that start with one of %q", prefixes)
	}
	var nodes []abi.Node
	for _, node := range c.Nodes {
		if backend.AskedAbout(prefixes, node.ProviderID) {
			nodes = append(nodes, node)
		} else {
			c.show("claims", "%s: not asked about", spell(node))
		}
	}
	given := len(nodes)
	nodes = append(nodes, awkwardNodes(prefixes)...)

	answers, ok := c.ask(ctx, first, nodes)
	if !ok {
		return
	}
	for i, node := range nodes[:given] {
		c.show("claims", "%s: %s", spell(node), spellClaim(answers[i]))
	}
	var claimed []string
	for i, node := range nodes[given:] {
		if answers[given+i].Claimed {
			claimed = append(claimed, node.ProviderID)
		}
	}
	if len(claimed) > 0 {
		c.show("claims", "it claims %d of %d made-up nodes, such as %.40q", len(claimed), len(nodes)-given, claimed[0])
	}
	if backend.AskedAbout(prefixes, "") && len(claimed) == len(nodes)-given {
		c.warn("claims", "Declare prefixes, or give it a higher order than any other plugin.", "it claims every node, other clouds' too")
	}
	// In the other order, so that an answer that depends on the one before shows.
	slices.Reverse(nodes)
	slices.Reverse(answers)
	if c.sameAnswers(ctx, first, nodes, answers, "when asked again") && c.sameAnswers(ctx, second, nodes, answers, "after a restart a year later") {
		passed("%d nodes, with awkward provider IDs among them, get the same answers three times", len(nodes))
	}
}

func (c *checker) ask(ctx context.Context, m *running, nodes []abi.Node) (answers []abi.Claim, ok bool) {
	failures := 0
	for _, node := range nodes {
		answer, err := m.Claim(ctx, node)
		answers = append(answers, answer)
		if err != nil {
			c.fail("claims", "Answer every node quickly, with claimed: false for an ID that makes no sense. As it is, that node would be quarantined.", "%s: %v", spell(node), err)
			failures++
			if failures == mostAlike {
				break
			}
		}
	}
	return answers, failures == 0
}

func (c *checker) sameAnswers(ctx context.Context, m *running, nodes []abi.Node, want []abi.Claim, when string) bool {
	got, ok := c.ask(ctx, m, nodes)
	for i := 0; ok && i < len(nodes); i++ {
		if ok = got[i] == want[i]; !ok {
			c.fail("claims", "Go by the node and the settings alone: no counter, cache, clock or randomness. The host asks once and remembers.",
				"%s is %s, but %s it is %s", spell(nodes[i]), spellClaim(want[i]), when, spellClaim(got[i]))
		}
	}
	return ok
}

func spell(node abi.Node) string {
	if node.ProviderID == "" && node.Name != "" {
		return fmt.Sprintf("the node %.60q, without a provider ID", node.Name)
	}
	return fmt.Sprintf("%.80q", node.ProviderID)
}

func spellClaim(claim abi.Claim) string {
	spelled := "not claimed"
	if claim.Claimed {
		spelled = "claimed"
	}
	if claim.Instance != "" {
		spelled += fmt.Sprintf(" as %.80q", claim.Instance)
	}
	if claim.Pinned {
		spelled += " and pinned"
	}
	return spelled + fmt.Sprintf(" (%.100s)", cmp.Or(claim.Reason, "no reason given"))
}
