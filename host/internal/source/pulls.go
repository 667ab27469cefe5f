package source

import (
	"context"
	"sync"
	"time"

	"github.com/motley/motley/host/internal/registry"
)

const (
	// pullPatience is how long a registry may keep the other plugins from scaling at start.
	pullPatience = 3 * time.Second
	firstRepull  = 5 * time.Second
	lastRepull   = time.Minute
)

// pulls follows the images that manifests name. Each pull has a goroutine of its own, so a slow registry delays no other.
type pulls struct {
	puller      registry.Puller
	now         func() time.Time
	memoryLimit int64
	// notify is called when results has changed.
	notify func()
	work   sync.WaitGroup

	mu     sync.Mutex
	images map[imageKey]*followed
}

// followed is one image. The lock of its pulls guards it.
type followed struct {
	pullResult
	image *registry.Image
	// bytes counts against the room for images, from before they are read.
	bytes int64
	// current is nil between pulls.
	current *pull
	pause   time.Duration
	dueAt   time.Time
}

type pull struct {
	version string
	cancel  context.CancelFunc
}

func (p *pulls) results() map[imageKey]pullResult {
	p.mu.Lock()
	defer p.mu.Unlock()
	results := map[imageKey]pullResult{}
	for key, f := range p.images {
		results[key] = f.pullResult
	}
	return results
}

// follow starts the pulls that a snapshot needs and that are due, and forgets the images that it does not need.
func (p *pulls) follow(ctx context.Context, s Snapshot) {
	wanted := map[imageKey]*imageRequest{}
	for _, plugin := range s.Plugins {
		for _, c := range plugin.Candidates {
			if c.image != nil && !c.Spec.Off && !s.Incomplete {
				wanted[c.image.imageKey] = c.image
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, f := range p.images {
		if f.current != nil && (wanted[key] == nil || wanted[key].version != f.current.version) {
			f.current.cancel()
			f.current = nil
		}
		if wanted[key] == nil {
			delete(p.images, key)
		}
	}
	for key, request := range wanted {
		if p.images[key] == nil {
			p.images[key] = &followed{}
		}
		if f := p.images[key]; f.current == nil && (f.version != request.version || !p.now().Before(f.dueAt)) {
			p.startLocked(ctx, request, f)
		}
	}
}

func (p *pulls) startLocked(ctx context.Context, request *imageRequest, f *followed) {
	ctx, cancel := context.WithCancel(ctx)
	this, known := &pull{request.version, cancel}, f.image
	f.current = this
	p.work.Go(func() {
		defer cancel()
		patience := time.AfterFunc(pullPatience, func() { p.update(f, this, func() { f.slow = true }) })
		defer patience.Stop()
		image, err := p.puller.Pull(ctx, request.source, known, func(bytes int64) error { return p.admit(ctx, request.imageKey, bytes) })
		var module *File
		if image != nil && image != known {
			module = pulledFile(request.plugin, request.source, image, request.from)
		}
		p.update(f, this, func() { f.finish(request, image, module, err, p.now()) })
	})
}

// update makes a change unless the pull has been called off.
func (p *pulls) update(f *followed, by *pull, change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.current == by {
		change()
		p.notify()
	}
}

func (f *followed) finish(request *imageRequest, image *registry.Image, module *File, err error, now time.Time) {
	if image != f.image {
		f.image, f.module = image, module
	}
	f.current, f.version, f.err, f.bytes = nil, request.version, err, 0
	if image != nil {
		f.bytes = int64(len(image.Module))
	}
	if err == nil {
		f.pause, f.dueAt = 0, now.Add(request.source.Every)
		return
	}
	f.pause = min(max(2*f.pause, firstRepull), lastRepull)
	f.dueAt = now.Add(f.pause)
}

// admit gives a module room in place of the one that it replaces.
func (p *pulls) admit(ctx context.Context, key imageKey, bytes int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil { // The image may be forgotten by now.
		return context.Cause(ctx)
	}
	space := imageRoom(key.from, p.memoryLimit)
	for other, f := range p.images {
		if other != key && other.from == key.from {
			space.used += f.bytes
		}
	}
	if err := space.take("its module", bytes); err != nil {
		return err
	}
	p.images[key].bytes = bytes
	return nil
}
