package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/sdk/abi"
)

const (
	// pollEvery covers what sends no notice: Secrets, the files that manifests name, and network file systems.
	pollEvery = 5 * time.Second
	// settle lets a file that is being written, or replaced in two steps, come to rest.
	settle = 50 * time.Millisecond
	// syncPatience is how long start-up waits for ConfigMaps before it goes on without them.
	syncPatience = 10 * time.Second
	mostPlugins  = 64
)

// Options says where plugins are, and what their manifests can refer to.
type Options struct {
	Bundled fs.FS
	// BuildCommand builds the bundled modules, for a binary that lacks them.
	BuildCommand string
	// Directory may be empty.
	Directory string
	// Cluster may be nil.
	Cluster       typedv1.CoreV1Interface
	Namespace     string
	AllowOverride []string
	Host          manifest.Host
}

func (o *Options) allowsOverride(plugin string) bool {
	return slices.ContainsFunc(o.AllowOverride, func(allowed string) bool { return strings.EqualFold(allowed, plugin) })
}

// Snapshot is every plugin that should exist now.
type Snapshot struct {
	// Plugins holds each plugin's candidates, best first.
	Plugins map[string][]Candidate
	// Problems are about the sources and flags, not about one plugin.
	Problems []abi.Problem
}

// Watcher follows the sources. Its methods are for one goroutine.
type Watcher struct {
	opts       Options
	layers     layers
	directory  *directory
	configMaps *configMapWatch
	secrets    *secrets
	changed    chan struct{}
	admitted   []string
}

// NewWatcher fails for a directory that cannot be read now. A later fault keeps what was last seen.
func NewWatcher(opts Options) (*Watcher, error) {
	w := &Watcher{opts: opts, changed: make(chan struct{}, 1)}
	var err error
	if w.layers[Bundled], err = readBundled(opts.Bundled); err != nil {
		return nil, err
	}
	if opts.Directory != "" {
		w.directory = &directory{path: opts.Directory}
		if w.layers[Directory], err = w.directory.read(); err != nil && !errors.Is(err, errMoved) {
			return nil, fmt.Errorf("--plugins: %w", err)
		}
	}
	if opts.Cluster != nil {
		w.secrets = &secrets{client: opts.Cluster.Secrets(opts.Namespace), known: map[string]*knownSecret{}}
		w.opts.Host.Secret = w.secrets.get
		if w.configMaps, err = watchConfigMaps(opts.Cluster.ConfigMaps(opts.Namespace), w.notify); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *Watcher) notify() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// Run calls apply with a first snapshot, and then with another after every change and every few seconds, until ctx ends.
func (w *Watcher) Run(ctx context.Context, after func(time.Duration) <-chan time.Time, apply func(Snapshot)) {
	var background sync.WaitGroup
	defer background.Wait()
	if w.directory != nil {
		w.watchDirectory(ctx, &background)
	}
	if w.configMaps != nil {
		background.Go(func() { w.configMaps.informer.RunWithContext(ctx) })
		select {
		case <-w.configMaps.informer.HasSyncedChecker().Done():
		case <-time.After(syncPatience):
		case <-ctx.Done():
		}
	}
	for poll := after(pollEvery); ctx.Err() == nil; {
		apply(w.Snapshot())
		select {
		case <-ctx.Done():
		case <-w.changed:
			w.awaitRest()
			// Whoever has just annotated a Secret and pushed again expects both to count.
			if w.configMaps != nil && w.configMaps.changed.Load() {
				w.secrets.refresh(ctx)
			}
		case <-poll:
			poll = after(pollEvery)
			if w.secrets != nil {
				w.secrets.refresh(ctx)
			}
		}
	}
}

// awaitRest returns once changes pause, or after a second of them.
func (w *Watcher) awaitRest() {
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
		select {
		case <-w.changed:
		case <-time.After(settle):
			return
		}
	}
}

// watchDirectory only makes a change quicker to notice, so polling alone serves where it fails.
func (w *Watcher) watchDirectory(ctx context.Context, background *sync.WaitGroup) {
	notices, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	_ = notices.Add(w.directory.path)
	background.Go(func() {
		defer notices.Close()
		for {
			select {
			case <-ctx.Done():
				return
			case <-notices.Events:
			case <-notices.Errors:
			}
			w.notify()
		}
	})
}

// Snapshot reads the sources as they are now.
func (w *Watcher) Snapshot() Snapshot {
	s := Snapshot{Plugins: map[string][]Candidate{}}
	if w.directory != nil {
		if found, err := w.directory.read(); err == nil {
			w.layers[Directory] = found
		} else if !errors.Is(err, errMoved) {
			s.problem("Restore the folder.", "the --plugins directory cannot be read, so its plugins stay as they were: %v", err)
		}
	}
	if w.configMaps != nil {
		var err error
		if w.layers[ConfigMaps], err = w.configMaps.read(); err != nil || w.layers[ConfigMaps] == nil {
			s.problem("Check the API server, and that Motley may list and watch ConfigMaps in "+w.opts.Namespace+".",
				"plugin ConfigMaps cannot be read, so what is loaded stays as it is: %v", cmp.Or(err, errors.New("no answer yet")))
		}
	}
	// The operator's plugins come first and then those already there, so that no number of new ConfigMaps crowds them out.
	names := func(layer Layer) []string { return slices.Sorted(maps.Keys(w.layers[layer])) }
	for _, name := range slices.Concat(names(Bundled), names(Directory), w.admitted, names(ConfigMaps)) {
		if s.Plugins[name] != nil {
			continue
		}
		if len(s.Plugins) == mostPlugins {
			s.problem("Remove some.", "there are more than %d plugins, so %.63q and those after it are ignored", mostPlugins, name)
			break
		}
		if candidates := w.layers.candidates(name, &w.opts); candidates != nil {
			s.Plugins[name] = candidates
		}
	}
	w.admitted = slices.Collect(maps.Keys(s.Plugins))
	s.checkFlags(w.opts.Host.Flags)
	return s
}

func (s *Snapshot) problem(fix, format string, args ...any) {
	s.Problems = append(s.Problems, abi.Problem{Cause: fmt.Sprintf(format, args...), Fix: fix})
}

func (s *Snapshot) checkFlags(flags map[string][]string) {
	taken := map[string]bool{}
	for _, candidates := range s.Plugins {
		for _, c := range candidates {
			for _, value := range c.Spec.TakenFlags {
				taken[value] = true
			}
			if c.Err == nil {
				break
			}
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		for _, value := range flags[flag] {
			if !taken[value] {
				s.problem("Check its form against the plugin's documentation, and that the plugin is on and its manifest refers to the flag.",
					"no plugin accepts --%s=%q", flag, value)
			}
		}
	}
}
