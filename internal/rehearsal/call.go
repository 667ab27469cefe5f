package rehearsal

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/motley/motley/sdk/abi"
)

const (
	// A call keeps so many of its writes, and so much of each body.
	mostWrites = 32
	keptBytes  = 64 << 10
)

var errInterrupted = &abi.Error{Kind: abi.Transient, Message: "the rehearsal has cut this call off"}

// call watches the requests of one call into the plugin. It can hold the call back, or cut it off.
type call struct {
	// holdAt and cutAt count writes from 1. The call waits before the write holdAt,
	// and loses the reply to the write cutAt and every later request.
	holdAt, cutAt int
	// held is closed when the call begins to wait, and released ends the wait.
	held, released chan struct{}

	mu       sync.Mutex
	requests int
	begun    int
	writes   []write
	cut      bool
}

type callKey struct{}

func (c *call) in(ctx context.Context) context.Context { return context.WithValue(ctx, callKey{}, c) }

// Send passes on a request that the plugin makes. ctx is the one with which the rehearsal called it.
func Send(ctx context.Context, req abi.HTTPRequest, body []byte, send func() (abi.HTTPResponse, error)) (abi.HTTPResponse, error) {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return send()
	}
	number, cut := c.begin(!Reads(req.Method, body))
	switch {
	case cut:
		return abi.HTTPResponse{}, errInterrupted
	case number == 0:
		return send()
	case number == c.holdAt:
		close(c.held)
		<-c.released
	}
	res, err := send()
	if cut := c.end(number, newWrite(req, body, res)); cut {
		return abi.HTTPResponse{}, errInterrupted
	}
	return res, err
}

// begin returns the number of a write, and 0 for a read.
func (c *call) begin(writes bool) (number int, cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	if !writes {
		return 0, c.cut
	}
	c.begun++
	return c.begun, c.cut
}

func (c *call) end(number int, w write) (cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.writes) < mostWrites {
		c.writes = append(c.writes, w)
	}
	c.cut = c.cut || number == c.cutAt
	return c.cut
}

// accepted returns the writes that the cloud took.
func (c *call) accepted() []write {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.writes), func(w write) bool { return !w.accepted() })
}

// Reads reports whether a request changes nothing, as far as can be told from outside.
func Reads(method string, body []byte) bool {
	method = strings.ToUpper(cmp.Or(method, http.MethodGet))
	if method != http.MethodPost {
		return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
	}
	// Query APIs such as AWS's post their reads, and name them in the form.
	form, err := url.ParseQuery(string(body))
	return err == nil && len(form["Action"]) == 1 && strings.HasPrefix(form.Get("Action"), "Describe")
}
