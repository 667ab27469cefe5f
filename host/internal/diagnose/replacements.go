package diagnose

import (
	"fmt"
	"time"

	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/replacer"
)

// failureShownFor is how long status warns of a replacement that failed.
const failureShownFor = time.Hour

// FailedLately reports whether status warns of the replacement.
// A move that bought nothing is only a look at the stock, and the rule's own notice tells of it.
func FailedLately(x replacer.Status, now time.Time) bool {
	return x.Step == ledger.Failed && now.Sub(x.Since) < failureShownFor && (!x.Overflow || x.NewNode != "")
}

func (s *Sources) findInReplacements(list *[]Problem, now time.Time) {
	queued := 0
	for _, x := range s.Replacer.Statuses() {
		f := findings{list, Problem{Group: x.Group, Node: x.Node}}
		cancel := ""
		if x.Cancellable {
			cancel = s.Commands.advise("To stop", "wait", "replace --cancel", x.Node)
		}
		switch {
		case x.Step.UnderWay():
			f.add(Notice, "being replaced", "", fmt.Sprintf("it is being replaced in the group %s: %s", x.To, x.Detail), cancel)
		case x.Step == ledger.Waiting && x.Detail == "":
			queued++
		case x.Step == ledger.Waiting:
			f.add(Notice, "replacement waits", "", "its replacement waits: "+x.Detail, cancel)
		case FailedLately(x, now):
			fix := "Remove the cause, and run `motley replace` again."
			if x.Overflow {
				fix = "Remove the cause. Motley tries again by itself."
			}
			f.add(Warning, "replacement failed", x.Request, "its replacement failed: "+x.Detail, fix)
		}
	}
	if queued > 0 {
		findings{list, Problem{}}.add(Notice, "replacements queued", "", fmt.Sprintf("%d node(s) wait for their turn to be replaced", queued), "")
	}
	for _, rule := range s.Replacer.OverflowStatuses() {
		s.findInOverflow(list, rule)
	}
}

func (s *Sources) findInOverflow(list *[]Problem, rule replacer.OverflowStatus) {
	for _, id := range append([]string{rule.Preferred}, rule.Fallbacks...) {
		if s.Inventory.Group(id) == nil {
			findings{list, Problem{}}.add(Warning, "unknown overflow group", id, fmt.Sprintf("--overflow names the group %q, which no plugin lists", id),
				"Use the ID that the table of groups shows.")
		}
	}
	if rule.Held != "" && len(rule.Nodes) > 0 {
		findings{list, Problem{Group: rule.Preferred}}.add(Notice, "overflow waits", "",
			fmt.Sprintf("%d node(s) of its fallbacks do not move back yet: %s", len(rule.Nodes), rule.Held), "")
		return
	}
	for _, x := range rule.Nodes {
		if x.Detail != "" {
			findings{list, Problem{Group: x.Group, Node: x.Node}}.add(Notice, "overflow stays", rule.Preferred,
				"it does not move back to "+rule.Preferred+": "+x.Detail, "")
		}
	}
}
