package guard

import (
	"strings"
	"testing"
	"time"
)

// outcome is "yes", "wait", or the rule that refuses.
func outcome(r *Refusal) string {
	switch {
	case r == nil:
		return "yes"
	case r.Wait:
		return "wait"
	}
	return string(r.Rule)
}

func TestDeletingANodesMachine(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Order, *Machine)
		want   string
	}{
		"under its drain":                       {func(*Order, *Machine) {}, "yes"},
		"under its drain, for a successor":      {func(o *Order, _ *Machine) { o.SameCaller = false }, "yes"},
		"the Node has been deleted":             {func(o *Order, _ *Machine) { o.Node = nil }, "yes"},
		"the taint is lifted":                   {func(o *Order, _ *Machine) { o.Node.Taint = "" }, "drain"},
		"it never had one":                      {func(o *Order, _ *Machine) { o.Node.Taint, o.Drain.Taint = "", "" }, "drain"},
		"another drain has begun":               {func(o *Order, _ *Machine) { o.Node.Taint = "t=2" }, "drain"},
		"the Node has registered anew":          {func(o *Order, _ *Machine) { o.Node.UID = "other" }, "drain"},
		"the Node has opted out":                {func(o *Order, _ *Machine) { o.Node.Ignored = true }, "drain"},
		"the machine has a second Node":         {func(_ *Order, m *Machine) { m.OtherNode = "twin" }, "drain"},
		"the group is frozen":                   {func(_ *Order, m *Machine) { m.Frozen = "a surprise" }, "frozen"},
		"its ID has been given out again":       {func(o *Order, m *Machine) { m.Replaced, o.InProgress = true, true }, "identity"},
		"on the word of a connected CA":         {func(o *Order, _ *Machine) { o.Drain.UID, o.Node = "", nil }, "yes"},
		"on the word of a CA that is gone":      {func(o *Order, _ *Machine) { o.Drain.UID, o.Node, o.SameCaller = "", nil, false }, "in-charge"},
		"begun, as the listing shows":           {func(o *Order, m *Machine) { o.Node.Taint, o.Sent, m.ListedDeleting = "", true, true }, "yes"},
		"listed as deleting, but never asked":   {func(o *Order, m *Machine) { o.Node.Taint, m.ListedDeleting = "", true }, "drain"},
		"begun, and the Node is down":           {func(o *Order, _ *Machine) { o.Node.Taint, o.Answered, o.Node.Ready = "", true, false }, "yes"},
		"said to be done, and a new Node boots": {func(o *Order, _ *Machine) { o.Node.UID, o.Answered, o.Node.Ready = "other", true, false }, "drain"},
		"said to be done, but still Ready":      {func(o *Order, _ *Machine) { o.Node.Taint, o.Answered = "", true }, "drain"},
		"just said to be begun, still Ready":    {func(o *Order, _ *Machine) { o.Node.Taint, o.InProgress = "", true }, "wait"},
		"long said to be begun, still Ready":    {func(o *Order, _ *Machine) { o.Node.Taint, o.InProgress, o.SinceAnswer = "", true, time.Hour }, "drain"},
	} {
		node := &Node{Name: "n", UID: "uid", Taint: "t=1", Ready: true}
		order, machine := Order{Drain: new(node.Drain()), Node: node, SameCaller: true}, Machine{NodesWatched: true, NodesKnown: true, Ready: true}
		c.change(&order, &machine)
		if got := outcome(MayDelete(order, machine)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestDeletingAMachineWithoutANode(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Order, *Machine)
		want   string
	}{
		"ordered":                           {func(*Order, *Machine) {}, "yes"},
		"launched":                          {func(_ *Order, m *Machine) { m.Evidence = Launched }, "yes"},
		"its Node was deleted":              {func(_ *Order, m *Machine) { m.Evidence = NodeDeleted }, "yes"},
		"no evidence":                       {func(_ *Order, m *Machine) { m.Evidence = NoEvidence }, "evidence"},
		"perhaps another cluster's":         {func(_ *Order, m *Machine) { m.Adopted = true }, "evidence"},
		"a Node could be it":                {func(_ *Order, m *Machine) { m.CouldBe = "n" }, "evidence"},
		"it has joined":                     {func(_ *Order, m *Machine) { m.OtherNode = "n" }, "drain"},
		"the API server has its name":       {func(o *Order, _ *Machine) { o.Node = &Node{Ready: true} }, "drain"},
		"the Nodes are not known":           {func(_ *Order, m *Machine) { m.NodesKnown = false }, "wait"},
		"no API server, and its CA is gone": {func(_ *Order, m *Machine) { m.NodesWatched = false }, "in-charge"},
		"released":                          {func(_ *Order, m *Machine) { m.Evidence, m.Adopted, m.CouldBe, m.Frozen = Released, true, "n", "f" }, "yes"},
		"released beside an orphan":         {func(_ *Order, m *Machine) { m.Evidence, m.Orphan = Released, "n" }, "evidence"},
		"released, but joined":              {func(_ *Order, m *Machine) { m.Evidence, m.OtherNode = Released, "n" }, "drain"},
	} {
		order, machine := Order{}, Machine{Evidence: Ordered, NodesWatched: true, NodesKnown: true}
		c.change(&order, &machine)
		if got := outcome(MayDelete(order, machine)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestGrowing(t *testing.T) {
	for name, c := range map[string]struct {
		got  *Refusal
		want string
	}{
		"to the maximum":                {MayGrow(Group{Count: 3, Max: 3}), "yes"},
		"past it":                       {MayGrow(Group{Count: 4, Max: 3}), "maximum"},
		"while frozen":                  {MayGrow(Group{Count: 1, Max: 3, Frozen: "f"}), "wait"},
		"a size past the maximum":       {MayResize(Group{Count: 2, Max: 3}, 1, 4, 1), "maximum"},
		"a raise to the machines":       {MayResize(Group{Count: 5, Max: 20}, 4, 5, 5), "yes"},
		"a raise from a size that lies": {MayResize(Group{Count: 6, Max: 20}, 3, 4, 5), "minimum"},
		"a lowering to the machines":    {MayResize(Group{Count: 30, Max: 3}, 5, 3, 3), "yes"},
		"a lowering below the machines": {MayResize(Group{Count: 3, Max: 9}, 5, 2, 3), "minimum"},
	} {
		if got := outcome(c.got); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestSurprise(t *testing.T) {
	for census, want := range map[Census]string{
		{Machines: 1, Joined: 1, Vanished: 1}: "",
		{Machines: 4, Joined: 4, Vanished: 2}: "",
		{Machines: 3, Joined: 3, Vanished: 2}: "2 of its 3 machines vanished",
		{Machines: 3, Unexplained: 3}:         "",
		{Machines: 4, Unexplained: 4}:         "4 machines without Nodes",
		{Machines: 125, Unexplained: 25}:      "",
		{Machines: 126, Unexplained: 26}:      "26 machines without Nodes",
	} {
		if got := Surprise(census); !strings.HasPrefix(got, want) || (want == "") != (got == "") {
			t.Errorf("%+v: got %q, want %q", census, got, want)
		}
	}
}
