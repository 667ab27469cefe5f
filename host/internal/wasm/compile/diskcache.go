package compile

import (
	"bytes"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

// cacheLimit holds about twenty Go plugins. Without it, every version ever loaded would stay on disk.
const cacheLimit = 384 << 20

var entryName = regexp.MustCompile(`^[0-9a-f]{64}$`)

// diskCache keeps compiled code in a folder for each module. No fault of it is fatal.
type diskCache struct {
	dir    string
	log    *slog.Logger
	warned sync.Once
}

func (c *diskCache) warn(err error) {
	c.warned.Do(func() { c.log.Warn("compiling without the cache", "dir", c.dir, "cause", err) })
}

// entry returns the module's folder, or "" if there is no usable cache.
func (c *diskCache) entry(digest string) string {
	if c.dir == "" {
		return ""
	}
	entry := filepath.Join(c.dir, digest)
	if err := os.MkdirAll(entry, 0o700); err != nil {
		c.warn(err)
		return ""
	}
	now := time.Now()
	_ = os.Chtimes(entry, now, now) // Only the order of pruning depends on it.
	return entry
}

// codeSizes lists the sizes of the compiled code in a module's folder: one for each version of Motley that has used it.
func codeSizes(entry string) (sizes []int64) {
	folder := os.DirFS(entry)
	files, _ := fs.Glob(folder, "*/*") // The pattern is well formed.
	for _, file := range files {
		if info, err := fs.Stat(folder, file); err == nil {
			sizes = append(sizes, info.Size())
		}
	}
	return sizes
}

// wazero's own check leaves out a file's offsets, and one wrong bit there would crash the host at every start.
// So each file of code has a checksum beside its folder.
func checksum(entry, code string) (file string, sum []byte, err error) {
	opened, err := os.Open(code)
	if err != nil {
		return "", nil, err
	}
	defer opened.Close()
	hash := crc32.NewIEEE()
	_, err = io.Copy(hash, opened)
	return filepath.Join(entry, filepath.Base(filepath.Dir(code))+"."+filepath.Base(code)+".crc"), hash.Sum(nil), err
}

func codeFiles(entry string) (files []string) {
	found, _ := fs.Glob(os.DirFS(entry), "*/*") // The pattern is well formed.
	for _, file := range found {
		if entryName.MatchString(filepath.Base(file)) {
			files = append(files, filepath.Join(entry, file))
		}
	}
	return files
}

// dropDamaged removes the code that does not match its checksum.
func (c *diskCache) dropDamaged(entry string) {
	for _, code := range codeFiles(entry) {
		file, sum, err := checksum(entry, code)
		if recorded, _ := os.ReadFile(file); err != nil || !bytes.Equal(recorded, sum) { // No checksum is a wrong one.
			if err := os.RemoveAll(code); err != nil {
				c.warn(err)
			}
		}
	}
}

// seal records the checksums of code that has just been used.
func (c *diskCache) seal(entry string) {
	for _, code := range codeFiles(entry) {
		file, sum, err := checksum(entry, code)
		if recorded, _ := os.ReadFile(file); err == nil && !bytes.Equal(recorded, sum) {
			if err := os.WriteFile(file, sum, 0o600); err != nil {
				c.warn(err)
			}
		}
	}
}

func (c *diskCache) discard(digest string) {
	if err := os.RemoveAll(filepath.Join(c.dir, digest)); err != nil {
		c.warn(err)
	}
}

// prune drops the entries that were used longest ago, but never keep.
func (c *diskCache) prune(keep string) {
	listed, _ := os.ReadDir(c.dir) // What cannot be listed cannot be pruned.
	var entries []fs.FileInfo
	for _, entry := range listed {
		if info, err := entry.Info(); err == nil && entryName.MatchString(entry.Name()) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, entry := range entries {
		for _, size := range codeSizes(filepath.Join(c.dir, entry.Name())) {
			total += size
		}
		if total > cacheLimit && entry.Name() != keep {
			c.discard(entry.Name())
		}
	}
}
