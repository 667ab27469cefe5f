package sdk

import (
	"hash/fnv"
	"strconv"
)

// MarkOutdated notes in [Instance].Outdated that a setting of the machine, such as "type" or "image", is not what its group would use now.
// It does nothing if either value is empty, so a machine is never marked on a guess.
func MarkOutdated(in *Instance, setting, has, want string) {
	if has == "" || want == "" || has == want {
		return
	}
	if in.Outdated != "" {
		in.Outdated += "; "
	}
	in.Outdated += "its " + setting + " is " + has + ", not " + want
}

// Checksum stands for a setting that a cloud does not give back, such as user data. Put it in a label of each new machine, and
// pass that label to [MarkOutdated]. It has at most eight letters and digits, too few to give away a secret in the data.
func Checksum(data string) string {
	sum := fnv.New32a()
	_, _ = sum.Write([]byte(data)) // A hash takes any write.
	return strconv.FormatUint(uint64(sum.Sum32()), 16)
}
