package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// StateKey is the ledger's name in its ConfigMap or folder.
const StateKey = "state.json"

// ErrConflict is from a save that another writer came before.
var ErrConflict = errors.New("another writer changed it meanwhile")

// ErrAway is from a store that may answer later.
var ErrAway = errors.New("the API server does not answer for it")

// Store holds one document.
type Store interface {
	// Load returns the document, which is empty if there is none, and a function that replaces exactly that one.
	Load(ctx context.Context) (data []byte, save func([]byte) error, err error)
	// String says where it is, for people.
	String() string
	// Needs says what it takes to write there.
	Needs() string
}

// ConfigMap is a Store under one key of a ConfigMap, which is created if need be.
type ConfigMap struct {
	Client    typedv1.ConfigMapInterface
	Name, Key string
}

func (c ConfigMap) String() string { return "the key " + c.Key + " of the ConfigMap " + c.Name }

// Needs implements Store.
func (c ConfigMap) Needs() string {
	return "Check the API server, that the ConfigMap " + c.Name + " exists, and that Motley may get and update it. The chart and the patch's resources.yaml see to both."
}

// Load implements Store.
func (c ConfigMap) Load(ctx context.Context) ([]byte, func([]byte) error, error) {
	stored, err := c.Client.Get(ctx, c.Name, metav1.GetOptions{})
	absent := apierrors.IsNotFound(err)
	switch {
	case absent:
		stored = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: c.Name}}
	case apierrors.IsForbidden(err):
		return nil, nil, err
	case err != nil:
		return nil, nil, fmt.Errorf("%w: %w", ErrAway, err)
	}
	return []byte(stored.Data[c.Key]), func(data []byte) (err error) {
		if stored.Data == nil {
			stored.Data = map[string]string{}
		}
		stored.Data[c.Key] = string(data)
		if absent {
			_, err = c.Client.Create(ctx, stored, metav1.CreateOptions{})
		} else {
			_, err = c.Client.Update(ctx, stored, metav1.UpdateOptions{})
		}
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			return ErrConflict
		}
		return err
	}, nil
}

// File is a Store at a path, whose folder is created if need be.
type File string

func (f File) String() string { return "the file " + string(f) }

// Needs implements Store.
func (File) Needs() string {
	return "Check that --state-dir is a folder that Motley may write, and that it has room."
}

// Load implements Store.
func (f File) Load(context.Context) ([]byte, func([]byte) error, error) {
	stored, err := f.read()
	return stored, func(data []byte) error { return f.replace(stored, data) }, err
}

func (f File) read() ([]byte, error) {
	file, err := os.Open(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, largest+1))
}

// replace renames a whole file into place, so that a crash leaves the old one or the new.
func (f File) replace(old, data []byte) error {
	dir := filepath.Dir(string(f))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	next, err := os.CreateTemp(dir, "."+filepath.Base(string(f))+"-*")
	if err != nil {
		return fmt.Errorf("writing in %s: %w", dir, errors.Unwrap(err)) // The temporary name differs each time.
	}
	defer os.RemoveAll(next.Name())
	_, err = next.Write(data)
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	if now, err := f.read(); err != nil || !bytes.Equal(now, old) {
		return cmp.Or(err, ErrConflict)
	}
	return os.Rename(next.Name(), string(f))
}
