package memory

import (
	"strings"
	"testing"
	"testing/fstest"
)

func files(namesAndContents ...string) fstest.MapFS {
	root := fstest.MapFS{}
	for i := 0; i < len(namesAndContents); i += 2 {
		root[namesAndContents[i]] = &fstest.MapFile{Data: []byte(namesAndContents[i+1] + "\n")}
	}
	return root
}

func TestTheVariableComesBeforeTheCgroup(t *testing.T) {
	root := files("proc/self/cgroup", "0::/", "sys/fs/cgroup/memory.max", "300000000")
	for written, want := range map[string]int64{"1073741824": 1 << 30, "1Gi": 1 << 30, "512Mi\r\n": 512 << 20, "1.5G": 15e8, "1e9": 1e9, "": 3e8} {
		if got, err := findLimit(written, root); got != want || err != nil {
			t.Errorf("%q gives %d, %v; want %d", written, got, err, want)
		}
	}
	for written, cause := range map[string]string{
		"1GB": "such as 1Gi", "1gi": "such as 1Gi", "lots": "such as 1Gi", "1e30": "such as 1Gi",
		"1e999999999": "such as 1Gi", "1e-999999999": "such as 1Gi",
		"1024": "without a unit is bytes", "512m": "m is a thousandth", "0": "at least 128Mi", "-1Gi": "at least 128Mi",
	} {
		if _, err := findLimit(written, root); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), LimitVariable) {
			t.Errorf("%q gives %v, want an error with %q", written, err, cause)
		}
	}
}

func TestTheCgroupsLimitIsFound(t *testing.T) {
	const own, v1, v2 = "proc/self/cgroup", "sys/fs/cgroup/memory/", "sys/fs/cgroup/"
	for name, c := range map[string]struct {
		root fstest.MapFS
		want int64
	}{
		"v2 in a container":      {files(own, "0::/", v2+"memory.max", "1000"), 1000},
		"v2, limited higher up":  {files(own, "0::/pod/box", v2+"pod/box/memory.max", "max", v2+"pod/memory.max", "2000", v2+"other/memory.max", "1"), 2000},
		"v2, the lowest of them": {files(own, "0::/pod/box", v2+"pod/box/memory.max", "1000", v2+"pod/memory.max", "2000"), 1000},
		"v2 without a limit":     {files(own, "0::/", v2+"memory.max", "max"), assumedLimit},
		"v1 on a host":           {files(own, "5:cpu:/x\n4:blkio,memory:/a:b\n0::/", v1+"a:b/memory.limit_in_bytes", "3000", v1+"x/memory.limit_in_bytes", "1"), 3000},
		"v1 in a container":      {files(own, "4:memory:/kubepods/pod/box", v1+"memory.limit_in_bytes", "4000"), 4000},
		"v1 without a limit":     {files(own, "4:memory:/", v1+"memory.limit_in_bytes", "9223372036854771712"), assumedLimit},
		"no cgroups":             {files(), assumedLimit},
	} {
		if got, err := findLimit("", c.root); got != c.want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", name, got, err, c.want)
		}
	}
}
