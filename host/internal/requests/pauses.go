package requests

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/text"
)

const (
	pausesKey    = "pauses.json"
	mostPauses   = 500
	longestGroup = 600
	// LongestReason is in bytes.
	LongestReason = 200
)

// ErrDamagedPauses is for a document that is not a list of pauses.
var ErrDamagedPauses = errors.New("it is not a JSON list of pauses")

// PausesInConfigMap returns the pauses of the Motley that runs in these ConfigMaps' namespace.
func PausesInConfigMap(configMaps typedv1.ConfigMapInterface) ledger.Store {
	return ledger.ConfigMap{Client: configMaps, Name: source.RequestsConfigMap, Key: pausesKey}
}

// PausesInFolder returns the pauses of the Motley that runs with this --state-dir.
func PausesInFolder(dir string) ledger.Store { return ledger.File(filepath.Join(dir, pausesKey)) }

// ReadPauses returns the stored pauses, with those that have ended.
func ReadPauses(ctx context.Context, store ledger.Store) ([]guard.Pause, error) {
	data, _, err := store.Load(ctx)
	// A --state-dir that is no folder can hold no pause.
	if err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	return decodePauses(data)
}

func decodePauses(data []byte) (all []guard.Pause, _ error) {
	if err := ledger.Unmarshal(data, &all); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamagedPauses, err)
	}
	if len(all) > mostPauses+2 { // The pauses of all groups, one in each direction, always have room.
		return nil, fmt.Errorf("%w: it has more than %d", ErrDamagedPauses, mostPauses)
	}
	for i := range all {
		p := &all[i]
		p.Group, p.Reason = text.Line(cmp.Or(strings.TrimSpace(p.Group), p.Group), longestGroup), text.Line(p.Reason, LongestReason)
		if !p.Up && !p.Down {
			p.Up, p.Down = true, true // As the command does without a direction.
		}
	}
	return all, nil
}

// Pause stores a pause. In its directions, it takes the place of an earlier one of the same group.
func Pause(ctx context.Context, store ledger.Store, p guard.Pause) error {
	// It would be read back under another ID, which Resume could not name.
	if text.Line(p.Group, longestGroup) != p.Group {
		return fmt.Errorf("%.80q is no group's ID: one has at most %d bytes, and no tab, line break or other control character", p.Group, longestGroup)
	}
	return update(ctx, store, func(data []byte) ([]byte, error) {
		all, err := decodePauses(data)
		if err != nil {
			return nil, err
		}
		kept, _ := lift(all, p.Since, p.Up, p.Down, func(old guard.Pause) bool { return old.Group == p.Group })
		if p.Group != "" && len(kept) >= mostPauses {
			return nil, fmt.Errorf("it has %d pauses, which is the most; pause all groups instead", len(kept))
		}
		return json.Marshal(append(kept, p))
	})
}

// Resume lifts a group's pauses in these directions, or every pause for an empty group. It returns what it lifted, and what is left.
// Lifting everything also clears a damaged document.
func Resume(ctx context.Context, store ledger.Store, now time.Time, group string, up, down bool) (lifted, left []guard.Pause, err error) {
	err = update(ctx, store, func(data []byte) ([]byte, error) {
		all, err := decodePauses(data)
		if err != nil && (group != "" || !up || !down) {
			return nil, err
		}
		left, lifted = lift(all, now, up, down, func(p guard.Pause) bool { return group == "" || p.Group == group })
		if len(lifted) == 0 && err == nil {
			return data, nil
		}
		return json.Marshal(left)
	})
	return lifted, left, err
}

// lift takes directions out of the pauses that match, and drops those that have ended.
func lift(all []guard.Pause, now time.Time, up, down bool, matches func(guard.Pause) bool) (left, lifted []guard.Pause) {
	left = []guard.Pause{}
	for _, p := range slices.DeleteFunc(all, func(p guard.Pause) bool { return p.Ended(now) }) {
		gone := p
		gone.Up, gone.Down = p.Up && up, p.Down && down
		if matches(p) && (gone.Up || gone.Down) {
			lifted = append(lifted, gone)
			p.Up, p.Down = p.Up && !up, p.Down && !down
		}
		if p.Up || p.Down {
			left = append(left, p)
		}
	}
	return left, lifted
}
