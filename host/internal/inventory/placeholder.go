package inventory

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/sdk/abi"
)

const tokenBytes = 8

// Placeholder stands for a machine that was asked for and has no ID yet.
type Placeholder struct {
	// Order is nil where the cloud runs the group.
	Order   *Order
	Failure *abi.Error
	// Reason says who asked for it and why. It is empty for Cluster Autoscaler.
	Reason string

	token    string // random, so that no ID is ever used twice
	addedAt  time.Time
	failedAt time.Time
	// requestedSeq is when a group that the cloud runs was asked for it, or zero before.
	requestedSeq Seq
	// unasked is set if the cloud came to owe it while Motley was in charge, and without an order.
	unasked bool
}

// Grow adds placeholders. They stand first for what may be on its way already, so that no order is doubled.
func (g *Group) Grow(by int, reason string, now time.Time) {
	g.NoteChange(now)
	for range by {
		ph := g.addPlaceholder(now)
		ph.Reason = reason
		switch {
		case !g.Sized():
			ph.Order = g.takeOrder(ph.token, now)
			ph.Order.reason = reason
		case g.writtenOff > 0 && !g.Lowering:
			g.writtenOff--
			ph.requestedSeq = g.changedSeq
		}
	}
	if g.Sized() {
		g.noteUnfilled(g.size+len(g.Placeholders)-len(g.requested()), now, now)
	}
	g.Recount()
}

func (g *Group) addPlaceholder(now time.Time) *Placeholder {
	var random [tokenBytes]byte
	rand.Read(random[:])
	ph := &Placeholder{token: hex.EncodeToString(random[:]), addedAt: now}
	g.Placeholders = append(g.Placeholders, ph)
	return ph
}

// PlaceholderID holds the group's ID, so that a fake node for it resolves even after a restart.
func (g *Group) PlaceholderID(ph *Placeholder) string {
	return backend.PlaceholderScheme + g.ID + "/" + ph.token
}

// PlaceholderGroup returns the group ID in a placeholder's.
func PlaceholderGroup(providerID string) (string, bool) {
	rest, ok := strings.CutPrefix(providerID, backend.PlaceholderScheme)
	slash := strings.LastIndexByte(rest, '/')
	if !ok || slash < 0 {
		return "", false
	}
	return rest[:slash], true
}

// Sent reports whether the cloud may have been asked for it.
func (ph *Placeholder) Sent() bool { return ph.requestedSeq != 0 || (ph.Order != nil && ph.Order.sent) }

// Fail makes CA back off from the group, and delete the placeholder.
func (ph *Placeholder) Fail(err *abi.Error, now time.Time) {
	if ph.Failure == nil {
		ph.Failure, ph.failedAt = err, now
	}
}

// Cancel drops the placeholders that are no longer wanted, and returns how many. A machine that comes all the same is adopted.
func (g *Group) Cancel(unwanted func(*Placeholder) bool) int {
	before := len(g.Placeholders)
	g.Placeholders = slices.DeleteFunc(g.Placeholders, func(ph *Placeholder) bool {
		if !unwanted(ph) {
			return false
		}
		if ph.requestedSeq != 0 {
			g.writtenOff++
		} else if ph.Sent() {
			g.unconfirmed = append(g.unconfirmed, ph.Order)
		}
		return true
	})
	if len(g.Placeholders) < before {
		g.Recount()
	}
	return before - len(g.Placeholders)
}

// dropPlaceholder is for one that is filled, or that the cloud no longer owes.
func (g *Group) dropPlaceholder(ph *Placeholder) {
	g.Placeholders = slices.DeleteFunc(g.Placeholders, func(other *Placeholder) bool { return other == ph })
}
