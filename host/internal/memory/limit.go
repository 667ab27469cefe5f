package memory

import (
	"fmt"
	"io/fs"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// LimitVariable is the environment variable that sets the limit.
const LimitVariable = "MOTLEY_MEMORY_LIMIT"

const (
	// assumedLimit applies where nothing sets one, so that a bad module cannot take a whole machine.
	assumedLimit = 4 << 30
	// Below leastLimit, a value is surely a slip of the unit.
	leastLimit = 128 << 20
	// cgroup v1 writes "no limit" as a number near the largest.
	unlimited = 1 << 60
)

// A quantity would spend minutes on an exponent like 1e999999999.
var longExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

// findLimit takes the variable's value if there is one, and else the cgroup's limit, as the file system at root shows it.
func findLimit(variable string, root fs.FS) (int64, error) {
	written := strings.TrimSpace(variable)
	if written == "" {
		if limit := cgroupLimit(root); limit < unlimited {
			return limit, nil
		}
		return assumedLimit, nil
	}
	invalid := fmt.Errorf("%s is %.40q; it takes bytes or a Kubernetes quantity, such as 1Gi or 512Mi", LimitVariable, written)
	if longExponent.MatchString(written) {
		return 0, invalid
	}
	quantity, err := resource.ParseQuantity(written)
	switch {
	case err != nil || quantity.CmpInt64(unlimited) >= 0:
		return 0, invalid
	case quantity.CmpInt64(leastLimit) < 0:
		return 0, fmt.Errorf("%s is %q, and Motley needs at least %dMi; a number without a unit is bytes, and m is a thousandth", LimitVariable, written, leastLimit>>20)
	}
	return quantity.Value(), nil
}

// cgroupLimit is the lowest limit of this process's cgroup and those above it. Going up
// also finds the limit of a container that has only its own cgroup mounted, at the top.
func cgroupLimit(root fs.FS) int64 {
	lowest := int64(math.MaxInt64)
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup") // Without it there are no cgroups.
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for group = path.Clean("/" + group); ; group = path.Dir(group) {
			written, _ := fs.ReadFile(root, path.Join(mount, group, file)) // A missing file sets no limit, and nor does "max".
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(written)), 10, 64); err == nil {
				lowest = min(lowest, limit)
			}
			if group == "/" {
				break
			}
		}
	}
	return lowest
}
