package rehearsal_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/internal/rehearsal"
	"github.com/motley/motley/sdk/abi"
)

// cloud is a plugin and its one group in one, with at most one flaw. It starts with the machine "old".
type cloud struct {
	flaw     string
	sized    bool
	size     int
	machines []abi.Instance
	added    int
	stopped  bool
	// shownSize is the size at the listing before.
	shownSize int
}

func (c *cloud) add(name string) abi.Instance {
	c.added++
	machine := abi.Instance{ID: fmt.Sprint("new-", c.added), Name: name, Unfinished: c.flaw == "takes two steps"}
	switch c.flaw {
	case "never boots":
		machine.State = abi.Creating
	case "fails to boot":
		machine.Error = &abi.Error{Message: "no disk"}
	case "lists no name":
		machine.Name = ""
	}
	c.machines = append(c.machines, machine)
	return machine
}

func (c *cloud) create(_ context.Context, req abi.CreateRequest) (abi.Instance, error) {
	if c.flaw == "returns another machine" {
		return c.machines[0], nil
	}
	if req.Retry && c.flaw != "creates twice" {
		return c.machines[1], nil
	}
	machine := c.add(req.Name)
	switch c.flaw {
	case "loses the reply":
		return abi.Instance{}, &abi.Error{Kind: abi.Transient}
	case "fails after the order":
		return abi.Instance{}, errors.New("bad reply")
	}
	return machine, nil
}

func (c *cloud) resize(_ context.Context, req abi.ResizeRequest) (int, error) {
	if c.size == req.From || (c.flaw == "ignores from" && req.To > req.From) {
		c.size += req.To - req.From
	}
	for len(c.machines) < c.size && c.flaw != "never boots" {
		c.add("")
	}
	return c.size, nil
}

func (c *cloud) delete(_ context.Context, ref abi.InstanceRef) error {
	if (c.flaw == "stops first" && !c.stopped) || c.flaw == "never stops" {
		c.stopped = true
		return &abi.Error{Kind: abi.InProgress, Message: "it is stopping"}
	}
	before := len(c.machines)
	c.machines = slices.DeleteFunc(c.machines, func(in abi.Instance) bool {
		return (in.ID == ref.ID && c.flaw != "deletes nothing") || c.flaw == "deletes all"
	})
	if len(c.machines) < before || c.flaw == "lowers twice" {
		c.size--
		return nil
	}
	if c.flaw == "minds a missing machine" {
		return errors.New("HTTP 404")
	}
	return &abi.Error{Kind: abi.NotFound}
}

func (c *cloud) plugin() rehearsal.Plugin {
	return rehearsal.Plugin{
		Create: c.create, Resize: c.resize, Delete: c.delete,
		Claim: func(_ context.Context, node abi.Node) (abi.Claim, error) {
			if c.flaw == "respells" {
				node.ProviderID = strings.ToUpper(node.ProviderID)
			}
			return abi.Claim{Claimed: c.flaw != "disowns", Instance: node.ProviderID}, nil
		},
		List: func(context.Context) (abi.Listing, error) {
			group := abi.Group{Name: "small", MaxSize: 5, Instances: slices.Clone(c.machines)}
			if c.sized {
				group.Size = new(c.size)
			}
			if c.flaw == "shows a lower size late" {
				group.Size, c.shownSize = new(max(c.size, c.shownSize)), c.size
			}
			return abi.Listing{Groups: []abi.Group{group}}, nil
		},
		Finish: func(context.Context, abi.InstanceRef) (abi.Instance, error) {
			c.machines[1].Unfinished = false
			return c.machines[1], nil
		},
	}
}

func TestRehearsal(t *testing.T) {
	for _, test := range []struct {
		flaw       string
		sized      bool
		want, left string
	}{
		{"none", false, "", "old"},
		{"takes two steps", false, "", "old"},
		{"loses the reply", false, "", "old"},
		{"stops first", false, "", "old"},
		{"never stops", false, "it is stopping (too long)", "old new-1"},
		{"fails after the order", false, "bad reply", "old"},
		{"creates twice", false, "made another machine", "old"},
		{"returns another machine", false, "was there before", "old"},
		{"never boots", false, "never listed as running", "old"},
		{"fails to boot", false, "no disk", "old"},
		{"lists no name", false, "is listed with the name", "old"},
		{"disowns", false, "does not claim it", "old"},
		{"respells", false, "spell both alike", "old"},
		{"minds a missing machine", false, "return nil or a not-found error", "old"},
		{"deletes nothing", false, "still listed", "old new-1"},
		{"deletes all", false, "old went too", ""},
		{"none", true, "", "old"},
		{"shows a lower size late", true, "", "old"},
		{"never boots", true, "no new machine", "old"},
		{"ignores from", true, "remove it yourself", "old new-1 new-2"},
		{"lowers twice", true, "must lower it by one", "old"},
	} {
		c, looks := &cloud{flaw: test.flaw, sized: test.sized, size: 1, machines: []abi.Instance{{ID: "old"}}}, 0
		r := rehearsal.Rehearsal{
			Plugin: c.plugin(), Group: "small", Name: "small-1", Passed: func(string, ...any) {},
			Pause: func(context.Context) error {
				looks++
				if looks > 5 {
					return errors.New("too long")
				}
				return nil
			},
		}
		err := r.Run(t.Context())
		if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
		var left []string
		for _, machine := range c.machines {
			left = append(left, machine.ID)
		}
		if strings.Join(left, " ") != test.left || (test.sized && test.flaw == "never boots" && c.size != 1) {
			t.Errorf("%+v: it left %q, and a size of %d", test, left, c.size)
		}
	}
}

// TestAMachineThatIsNotTheRehearsalsStays has a create that takes the first machine which a search returns.
func TestAMachineThatIsNotTheRehearsalsStays(t *testing.T) {
	for _, test := range []struct {
		stranger abi.Instance
		// searches is whether the search is a request, and always whether it precedes the first order too.
		searches, always bool
	}{
		{stranger: abi.Instance{ID: "in-another-group"}},
		{stranger: abi.Instance{ID: "fixed"}},
		{stranger: abi.Instance{ID: "of-another-cluster"}, searches: true},
		{stranger: abi.Instance{ID: "of-another-cluster", Name: "database"}, searches: true, always: true},
	} {
		c := &cloud{}
		p := c.plugin()
		list := p.List
		p.List = func(ctx context.Context) (abi.Listing, error) {
			listing, err := list(ctx)
			listing.Groups = append(listing.Groups, abi.Group{Name: "large", Instances: []abi.Instance{{ID: "in-another-group"}}})
			listing.Fixed = []abi.Fixed{{ID: "fixed"}}
			return listing, err
		}
		p.Create = func(ctx context.Context, req abi.CreateRequest) (_ abi.Instance, err error) {
			if !req.Retry && !test.always {
				return c.add(req.Name), nil
			}
			if test.searches {
				_, err = rehearsal.Send(ctx, abi.HTTPRequest{Method: "GET"}, nil, func() (abi.HTTPResponse, error) { return abi.HTTPResponse{Status: 200}, nil })
			}
			return test.stranger, err
		}
		p.Delete = func(ctx context.Context, ref abi.InstanceRef) error {
			if ref.ID == test.stranger.ID {
				t.Errorf("%+v: it was deleted", test)
			}
			return c.delete(ctx, ref)
		}
		r := rehearsal.Rehearsal{
			Plugin: p, Group: "small", Name: "small-1", Passed: func(string, ...any) {},
			Pause: func(context.Context) error { return errors.New("too long") },
		}
		if err := r.Run(t.Context()); !strings.Contains(fmt.Sprint(err), test.stranger.ID+", which was there before") || len(c.machines) > 0 {
			t.Errorf("%+v: got %v, and it left %v", test, err, c.machines)
		}
	}
}
