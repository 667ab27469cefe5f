package provider

import (
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const (
	maxMachineName   = 63
	reportFailureFor = 30 * time.Minute
)

// placeholder stands for a machine that was asked for and has no ID yet.
type placeholder struct {
	token    string // random, so that no ID or name is ever used twice
	name     string // of the machine to create; empty where the cloud runs the group
	creating bool
	tries    int
	// requestedAt is when a group that the cloud runs was asked for it, or zero before.
	requestedAt moment
	failure     *abi.Error
	failedAt    time.Time
}

var notInHostname = regexp.MustCompile(`[^a-z0-9]+`)

func (g *group) addPlaceholder() *placeholder {
	var random [8]byte
	rand.Read(random[:])
	ph := &placeholder{token: hex.EncodeToString(random[:])}
	if !g.sized() {
		stem := notInHostname.ReplaceAllString(strings.ToLower(g.entry.Name), "-")
		stem = strings.Trim(stem[:min(len(stem), maxMachineName-len(ph.token)-1)], "-")
		ph.name = strings.TrimPrefix(stem+"-"+ph.token, "-")
	}
	g.placeholders = append(g.placeholders, ph)
	return ph
}

func (g *group) placeholderID(ph *placeholder) string {
	return placeholderScheme + g.id + "/" + ph.token
}

func placeholderGroup(providerID string) (string, bool) {
	rest, ok := strings.CutPrefix(providerID, placeholderScheme)
	slash := strings.LastIndexByte(rest, '/')
	if !ok || slash < 0 {
		return "", false
	}
	return rest[:slash], true
}

func (ph *placeholder) fail(err *abi.Error, now time.Time) {
	if ph.failure == nil {
		ph.failure, ph.failedAt = err, now
	}
}

func (g *group) noteFailure(err *abi.Error, now time.Time) { g.lastFailure, g.failedAt = err, now }

// dropPlaceholder is for one that is filled, or that the cloud no longer owes.
func (g *group) dropPlaceholder(ph *placeholder) {
	g.placeholders = slices.DeleteFunc(g.placeholders, func(other *placeholder) bool { return other == ph })
	if len(g.placeholders) == 0 {
		g.creates.reset()
	}
}

// cancel is for one that CA no longer wants. A machine that comes all the same is adopted.
func (g *group) cancel(ph *placeholder) {
	g.dropPlaceholder(ph)
	if ph.requestedAt != 0 {
		g.writtenOff++
	}
}
