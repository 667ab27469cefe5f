package guard

import "fmt"

// Census counts a group's machines by what is known of them.
type Census struct {
	// Machines is all of them.
	Machines int
	// Unexplained appeared without a Node, an order or a surge, and still have no Node.
	Unexplained int
	// Joined have been listed and have a working Node. Vanished are those of them that the listing now lacks.
	Joined, Vanished int
	// Misplaced were ordered for this group, and are listed in another.
	Misplaced int
}

// Surprise says what is implausible about a group's listing, or nothing.
func Surprise(c Census) string {
	switch {
	case c.Misplaced > 0:
		return fmt.Sprintf("%d of the machines that Motley created for it are listed in another group", c.Misplaced)
	case c.Vanished > 1 && 2*c.Vanished > c.Joined:
		return fmt.Sprintf("%d of its %d machines vanished from the listing while their Nodes are still up", c.Vanished, c.Joined)
	case Many(c.Unexplained, c.Machines-c.Unexplained):
		return fmt.Sprintf("%d machines without Nodes appeared in the listing beside its %d, and no order explains them", c.Unexplained, c.Machines-c.Unexplained)
	}
	return ""
}

// Many reports whether so many machines, new beside those known, are more than someone would add by hand.
func Many(added, known int) bool { return added > max(3, known/4) }

// SurgeLimit is the most machines that a cloud runs for a size while it replaces them: each beside its successor.
func SurgeLimit(size int) int { return 2 * size }
