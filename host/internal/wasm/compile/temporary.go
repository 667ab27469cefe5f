package compile

import (
	"os"
	"path/filepath"
	"strings"
)

const temporaryPrefix = "motley-compiling-"

// makeTemporary returns a new folder in parent. It is locked until it is removed, or this process ends.
func makeTemporary(parent string) (folder string, remove func(), err error) {
	folder, err = os.MkdirTemp(parent, temporaryPrefix)
	if err != nil {
		return "", nil, err
	}
	unlock, _ := lockFolder(folder) // Where folders cannot be locked, none is swept.
	return folder, func() {
		_ = os.RemoveAll(folder) // It was just made, by this user.
		unlock()
	}, nil
}

func isTemporary(folder string) bool {
	return strings.HasPrefix(filepath.Base(folder), temporaryPrefix)
}

// sweepTemporary removes the folders that a killed Motley left in parent. In /dev/shm they take memory.
func sweepTemporary(parent string) {
	entries, _ := os.ReadDir(parent) // What cannot be listed cannot be swept.
	for _, entry := range entries {
		if !entry.IsDir() || !isTemporary(entry.Name()) {
			continue
		}
		folder := filepath.Join(parent, entry.Name())
		unlock, locked := lockFolder(folder)
		if locked {
			_ = os.RemoveAll(folder) // It may be another user's.
		}
		unlock()
	}
}
