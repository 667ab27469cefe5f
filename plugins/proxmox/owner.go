package main

import (
	"encoding/json"
	"fmt"
	"strings"
)

const (
	tagPrefix = "motley+"
	// deletingTag lets a listing tell a machine whose delete has begun from one that is only stopped.
	deletingTag  = "motley-deleting"
	markerPrefix = "Managed by Motley. Keep this line: "
)

// marker is a line in a machine's description, the only free text that a clone's order can carry.
// It is the proof of ownership. The pool's tag, which is set last, only spares a listing from reading it.
type marker struct {
	Cluster string `json:"cluster"`
	Pool    string `json:"pool"`
	Name    string `json:"name"`
	// VMID tells the machine from a copy that someone made of it.
	VMID int `json:"vmid"`
	// Host and MemoryMiB are what it was placed with. A clone stays on its template's host until it is whole.
	Host      string `json:"host"`
	MemoryMiB int64  `json:"memoryMiB"`
	// Template is the VMID that it was cloned from, and CloudInit the checksum of the pool's settings that it got.
	Template  int    `json:"template"`
	CloudInit string `json:"cloudInit"`
}

func (m marker) String() string {
	encoded, _ := json.Marshal(m) // Strings and numbers always encode.
	return markerPrefix + string(encoded)
}

// markerOf reports whether this cluster made the machine.
func (p *plugin) markerOf(vmid int, c vmConfig) (m marker, ours bool) {
	_, rest, found := strings.Cut(c.get("description"), markerPrefix)
	line, _, _ := strings.Cut(rest, "\n")
	if !found || json.Unmarshal([]byte(line), &m) != nil {
		return marker{}, false
	}
	return m, m.Cluster == p.cluster && m.VMID == vmid && !c.isSet("template")
}

func clusterTagPrefix(cluster string) string { return tagPrefix + escapeTag(cluster) + "+" }

// escapeTag keeps different names apart, though Proxmox allows few characters in a tag and ignores their case.
func escapeTag(name string) string {
	var escaped strings.Builder
	for _, b := range []byte(name) {
		if (b >= 'a' && b <= 'z') || (b >= '0' && b <= '9') || b == '-' || b == '.' {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "_%02x", b)
		}
	}
	return escaped.String()
}

// findTag returns the first of a machine's tags that starts with prefix, or "".
func findTag(tags, prefix string) string {
	for tag := range strings.FieldsFuncSeq(tags, func(r rune) bool { return r == ';' || r == ',' || r == ' ' }) {
		if strings.HasPrefix(tag, prefix) {
			return tag
		}
	}
	return ""
}

func withTag(tags, tag string) string {
	if tags = strings.TrimSpace(tags); tags == "" {
		return tag
	}
	return tags + ";" + tag
}
