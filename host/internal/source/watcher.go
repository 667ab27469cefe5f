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

	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/registry"
	"github.com/motley/motley/host/internal/signature"
)

const (
	// pollEvery covers what sends no notice: Secrets, the files that manifests name, and network file systems.
	pollEvery = 5 * time.Second
	// settle lets a file that is being written, or replaced in two steps, come to rest.
	settle = 50 * time.Millisecond
	// syncPatience is how long start-up waits for ConfigMaps before it reports that they cannot be read.
	syncPatience = 10 * time.Second
	mostPlugins  = 64
)

// Options says where plugins are, and what their manifests can refer to.
type Options struct {
	Bundled fs.FS
	// Builder makes the modules that Bundled lacks. It may be nil.
	Builder Builder
	// Directory may be empty.
	Directory string
	// Cluster may be nil.
	Cluster       typedv1.CoreV1Interface
	Namespace     string
	AllowOverride []string
	Host          manifest.Host
	// NoConfigMaps leaves the cluster's ConfigMaps out. Its Secrets are still read.
	NoConfigMaps bool
	// Keys, if there are any, must include one that has signed each module from a ConfigMap or a registry.
	Keys signature.Keys
	// Network, UserAgent and Now are for pulling images.
	Network   egress.Network
	UserAgent string
	Now       func() time.Time
	// MemoryLimit is the process's, of which files may take a part. Zero is none.
	MemoryLimit int64

	// These are set for one snapshot, and only if the bundled azure plugin could take a --nodes spec.
	azureIsConfigured, awsIsConfigured bool
	// alwaysOn ignores `disabled` and `when`.
	alwaysOn bool
	// moduleStandsForImage lets a manifest that names an image be tried with a module that has yet to be published.
	moduleStandsForImage bool
	// pulled is what was known of images when the snapshot was taken.
	pulled map[imageKey]pullResult
}

func (o *Options) puller() registry.Puller {
	return registry.Puller{Network: o.Network, UserAgent: o.UserAgent, Keys: o.Keys}
}

func (o *Options) allowsOverride(plugin string) bool {
	return slices.ContainsFunc(o.AllowOverride, func(allowed string) bool { return strings.EqualFold(allowed, plugin) })
}

// Watcher follows the sources. Its methods are for one goroutine.
type Watcher struct {
	opts Options
	// sources has the highest first.
	sources    []source
	configMaps *configMapWatch
	secrets    *secrets
	pulls      *pulls
	changed    chan struct{}
	admitted   []string
}

// NewWatcher fails for a directory that cannot be read now. A later fault keeps what was last seen.
func NewWatcher(opts Options) (*Watcher, error) {
	embedded, err := readBundled(opts.Bundled)
	if err == nil && opts.Builder != nil {
		err = embedded.addUnbuilt(opts.Bundled, opts.Builder)
	}
	if err != nil {
		return nil, err
	}
	w := &Watcher{opts: opts, sources: []source{embedded}, changed: make(chan struct{}, 1)}
	w.pulls = &pulls{puller: opts.puller(), now: opts.Now, memoryLimit: opts.MemoryLimit, notify: w.notify, images: map[imageKey]*followed{}}
	if opts.Directory != "" {
		folder := &directory{path: opts.Directory, memoryLimit: opts.MemoryLimit}
		if err := folder.scan(); err != nil && !errors.Is(err, errMoved) {
			return nil, fmt.Errorf("--plugins: %w", err)
		}
		w.add(folder)
	}
	if opts.Cluster != nil {
		w.secrets = &secrets{client: opts.Cluster.Secrets(opts.Namespace), known: map[string]*knownSecret{}}
		w.opts.Host.Secret = w.secrets.get
	}
	if opts.Cluster != nil && !opts.NoConfigMaps {
		if w.configMaps, err = newConfigMapWatch(opts.Cluster.ConfigMaps(opts.Namespace), opts.Namespace, opts.MemoryLimit); err != nil {
			return nil, err
		}
		w.add(w.configMaps)
	}
	return w, nil
}

func (w *Watcher) add(s source) {
	w.sources = append(w.sources, s)
	slices.SortFunc(w.sources, func(a, b source) int { return cmp.Compare(b.layer().precedence, a.layer().precedence) })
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
	defer w.pulls.work.Wait()
	for _, s := range w.sources {
		background.Go(func() { s.watch(ctx, w.notify) })
	}
	if w.configMaps != nil {
		select {
		case <-w.configMaps.informer.HasSyncedChecker().Done():
		case <-time.After(syncPatience):
		case <-ctx.Done():
		}
	}
	for poll := after(pollEvery); ctx.Err() == nil; {
		snapshot := w.Snapshot()
		w.pulls.follow(ctx, snapshot)
		apply(snapshot)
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

// Snapshot reads the sources as they are now. Only Run pulls images.
func (w *Watcher) Snapshot() Snapshot {
	s := Snapshot{Plugins: map[string]Plugin{}}
	var held stack
	var trusted, others []string
	for _, source := range w.sources {
		found, problem := source.read()
		if problem != nil {
			s.Problems = append(s.Problems, *problem)
		}
		s.Incomplete = s.Incomplete || found == nil
		held = append(held, holdings{source.layer(), found})
		if names := slices.Sorted(maps.Keys(found)); source.layer().trusted {
			trusted = append(names, trusted...)
		} else {
			others = append(names, others...)
		}
	}
	opts := w.opts
	opts.pulled = w.pulls.results()
	held, opts = held.arranged(opts)
	// The operator's plugins come first and then those already there, so that no number of new ConfigMaps crowds them out.
	for _, name := range slices.Concat(trusted, w.admitted, others) {
		if s.Plugins[name].Candidates != nil {
			continue
		}
		if len(s.Plugins) == mostPlugins {
			s.problem("Remove some.", "there are more than %d plugins, so %.63q and those after it are ignored", mostPlugins, name)
			break
		}
		if candidates := held.candidates(name, &opts); candidates != nil {
			s.Plugins[name] = Plugin{Candidates: candidates, held: held, opts: &opts}
		}
	}
	w.admitted = slices.Collect(maps.Keys(s.Plugins))
	if !s.Incomplete {
		s.checkFlags(opts.Host.Flags)
		s.checkNodes(&opts)
	}
	return s
}

// arranged settles what depends on all plugins together, before any one is looked at.
func (s stack) arranged(opts Options) (stack, Options) {
	s = s.withMisnamed().withoutYielded(&opts)
	opts.azureIsConfigured = opts.anySet(azureVariables) && s.runsBundled(azurePlugin, &opts)
	opts.awsIsConfigured = opts.azureIsConfigured && s.configuresAWS(&opts)
	return s, opts
}
