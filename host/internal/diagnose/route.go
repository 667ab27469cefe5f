package diagnose

// State is where routing left a node.
type State string

// The states of a node.
const (
	Managed     State = "managed"
	Fixed       State = "fixed"
	Unmanaged   State = "unmanaged"
	Quarantined State = "quarantined"
)

// Route says who owns a node, and why.
type Route struct {
	Name       string `json:"name"`
	ProviderID string `json:"providerID"`
	Plugin     string `json:"plugin"`
	State      State  `json:"state"`
	Group      string `json:"group"`
	Reason     string `json:"reason"`
}
