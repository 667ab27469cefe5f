// Package requests carries an operator's commands to the running Motley, through a ConfigMap or a file.
package requests

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/source"
)

const (
	key = "requests.json"
	// keptFor lets a standby, or a replica that starts later, see a request too.
	keptFor = 24 * time.Hour
	most    = 1000
	tries   = 5
)

// Action is what a request asks for.
type Action string

// The actions.
const (
	Release       Action = "release"
	Thaw          Action = "thaw"
	Accept        Action = "accept"
	Replace       Action = "replace"
	CancelReplace Action = "cancel-replace"
)

// Request names the very refusal that it overrules, or has an ID, so it never applies twice.
type Request struct {
	Action Action    `json:"action"`
	At     time.Time `json:"at"`
	// Group is for Release and Thaw, and Machine, an instance's ID, for Release. Since is when that was kept, or frozen.
	Group   string    `json:"group,omitempty"`
	Machine string    `json:"machine,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// Plugin and Fingerprint are for Accept.
	Plugin      string `json:"plugin,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	// ID, Nodes and Options are for Replace. CancelReplace has the ID and some of the Nodes of such a request.
	ID      string                `json:"id,omitempty"`
	Nodes   []string              `json:"nodes,omitempty"`
	Options ledger.ReplaceOptions `json:"options,omitzero"`
}

// ErrDamaged is for a document that is not a list of requests.
var ErrDamaged = errors.New("it is not a JSON list of requests")

// Read returns the stored requests.
func Read(ctx context.Context, store ledger.Store) ([]Request, error) {
	data, _, err := store.Load(ctx)
	if err != nil {
		return nil, err
	}
	return decode(data)
}

func decode(data []byte) (all []Request, _ error) {
	if err := ledger.Unmarshal(data, &all); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return all, nil
}

// Add stores requests, and drops those that are old.
func Add(ctx context.Context, store ledger.Store, now time.Time, added ...Request) error {
	if len(added) > most {
		return fmt.Errorf("at most %d requests can be made at a time", most)
	}
	for i := range added {
		added[i].At = now
	}
	return update(ctx, store, func(data []byte) ([]byte, error) {
		all, err := decode(data)
		if err != nil {
			return nil, err
		}
		all = append(slices.DeleteFunc(all, func(r Request) bool { return now.Sub(r.At) > keptFor }), added...)
		return json.Marshal(all[max(len(all)-most, 0):])
	})
}

// update changes the stored document, and starts again if another writer comes between.
func update(ctx context.Context, store ledger.Store, change func([]byte) ([]byte, error)) error {
	err := ledger.ErrConflict
	for try := 0; try < tries && errors.Is(err, ledger.ErrConflict); try++ {
		err = updateOnce(ctx, store, change)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", store, err)
	}
	return nil
}

func updateOnce(ctx context.Context, store ledger.Store, change func([]byte) ([]byte, error)) error {
	data, save, err := store.Load(ctx)
	if err != nil {
		return err
	}
	changed, err := change(data)
	if err != nil || bytes.Equal(changed, data) {
		return err
	}
	return save(changed)
}

// InConfigMap returns the requests of the Motley that runs in these ConfigMaps' namespace.
func InConfigMap(configMaps typedv1.ConfigMapInterface) ledger.Store {
	return ledger.ConfigMap{Client: configMaps, Name: source.RequestsConfigMap, Key: key}
}

// InFolder returns the requests of the Motley that runs with this --state-dir.
func InFolder(dir string) ledger.Store { return ledger.File(filepath.Join(dir, key)) }
