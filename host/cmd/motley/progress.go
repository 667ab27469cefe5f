package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// progress is a line on standard error that counts the seconds of a wait. It appears after the first, and only on a terminal.
type progress struct {
	stop   chan struct{}
	ticker sync.WaitGroup

	mu    sync.Mutex
	what  string
	shown bool
}

func startProgress(what string) *progress {
	p := &progress{stop: make(chan struct{}), what: what}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		p.ticker.Go(p.count)
	}
	return p
}

// rename says what the wait is for from now on.
func (p *progress) rename(what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.what = what
}

func (p *progress) count() {
	started, ticks := time.Now(), time.Tick(time.Second)
	for {
		select {
		case <-p.stop:
			return
		case <-ticks:
		}
		p.mu.Lock()
		fmt.Fprintf(os.Stderr, "\r%s (%v)\x1b[K", p.what, time.Since(started).Round(time.Second))
		p.shown = true
		p.mu.Unlock()
	}
}

// Write puts other text on standard error, in place of the line.
func (p *progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseLocked()
	return os.Stderr.Write(data)
}

// end erases the line.
func (p *progress) end() {
	close(p.stop)
	p.ticker.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseLocked()
}

func (p *progress) eraseLocked() {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	p.shown = false
}
