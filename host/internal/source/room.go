package source

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/pack"
)

// Plugins' files are held in memory, whether they load or not. So each kind has only a part of the memory limit.
const (
	directoryDivisor = 5
	// Parts are counted apart from other ConfigMaps, so that large modules never crowd out ordinary ones.
	configMapDivisor = 12

	// listPage bounds what a list of ConfigMaps holds before it is trimmed.
	listPage = 16
	// noRoomAnnotation is on Motley's own copy of a ConfigMap whose contents it did not keep, and says why.
	noRoomAnnotation = "motley/no-room"
)

// room counts bytes against a part of the memory limit.
type room struct{ limit, divisor, used int64 }

func (r *room) fits(bytes int64) bool { return r.limit == 0 || r.used+bytes <= r.limit/r.divisor }

func (r *room) take(what string, bytes int64) error {
	if !r.fits(bytes) {
		return fmt.Errorf("there is no room for %s, of %d MiB: such files may take %d MiB of Motley's memory limit of %d MiB; remove some, or %s",
			what, memory.MiB(bytes), r.limit/r.divisor>>20, r.limit>>20, memory.RaiseLimit)
	}
	r.used += bytes
	return nil
}

// refusals says which files of the folder do not fit. Those that were read before come first, and then the smallest.
func (d *directory) refusals(version string, entries []fs.DirEntry) map[string]error {
	type sized struct {
		base        string
		rank, bytes int64
	}
	var files []sized
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(d.path, version, entry.Name()))
		if name, _ := pluginOf(entry.Name()); err != nil || name == "" || info.Size() > pack.LargestModule {
			continue // It is not read.
		}
		const held, grown, unknown = 0, 1, 2
		file := sized{entry.Name(), unknown, info.Size()}
		if known := d.files[file.base]; known != nil && known.info.Size() >= file.bytes {
			file.rank = held
		} else if known != nil {
			file.rank = grown
		}
		files = append(files, file)
	}
	slices.SortStableFunc(files, func(a, b sized) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.bytes, b.bytes)) })
	space, refused := room{limit: d.memoryLimit, divisor: directoryDivisor}, map[string]error{}
	for _, file := range files {
		refused[file.base] = space.take(filepath.Join(d.path, file.base), file.bytes)
	}
	return refused
}

// configMapRoom empties the ConfigMaps that do not fit, before the informer stores them.
type configMapRoom struct {
	memoryLimit int64

	mu           sync.Mutex
	heads, parts room
	seen         map[string]seenConfigMap
}

type seenConfigMap struct {
	room  *room
	bytes int64
	kept  bool
}

// reset comes before every full list.
func (r *configMapRoom) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	empty := room{limit: r.memoryLimit, divisor: configMapDivisor}
	r.heads, r.parts, r.seen = empty, empty, map[string]seenConfigMap{}
}

// list returns the plugins' ConfigMaps, which it reads and trims a few at a time.
func (r *configMapRoom) list(ctx context.Context, client typedv1.ConfigMapInterface) (*corev1.ConfigMapList, error) {
	r.reset()
	all := &corev1.ConfigMapList{}
	for {
		page, err := client.List(ctx, metav1.ListOptions{LabelSelector: PluginLabel, Limit: listPage, Continue: all.Continue})
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			r.trim(&page.Items[i])
		}
		all.ListMeta, all.Items = page.ListMeta, append(all.Items, page.Items...)
		if all.Continue == "" {
			return all, nil
		}
	}
}

func (r *configMapRoom) trim(cm *corev1.ConfigMap) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgetLocked(cm.Name)
	seen := seenConfigMap{room: &r.heads}
	if cm.Annotations[PartOfAnnotation] != "" {
		seen.room = &r.parts
	}
	for _, text := range cm.Data {
		seen.bytes += int64(len(text))
	}
	for _, data := range cm.BinaryData {
		seen.bytes += int64(len(data))
	}
	// Other annotations and the managed fields can be as large as a module, and nothing reads them.
	cm.Annotations = map[string]string{PartOfAnnotation: cm.Annotations[PartOfAnnotation], partAnnotation: cm.Annotations[partAnnotation]}
	cm.ManagedFields = nil
	err := seen.room.take("ConfigMap "+cm.Name, seen.bytes)
	if err != nil {
		cm.Data, cm.BinaryData, cm.Annotations[noRoomAnnotation] = nil, nil, err.Error()
	}
	seen.kept = err == nil
	r.seen[cm.Name] = seen
}

func (r *configMapRoom) forgetLocked(name string) {
	if seen := r.seen[name]; seen.kept {
		seen.room.used -= seen.bytes
	}
	delete(r.seen, name)
}

// filter trims what a watch brings. Once there is room for a ConfigMap that was emptied, it has the informer list again.
func (r *configMapRoom) filter(event watch.Event) (watch.Event, bool) {
	cm, ok := event.Object.(*corev1.ConfigMap)
	if !ok || event.Type == watch.Bookmark {
		return event, true
	}
	r.trim(cm)
	r.mu.Lock()
	defer r.mu.Unlock()
	if event.Type == watch.Deleted {
		r.forgetLocked(cm.Name)
	}
	for _, seen := range r.seen {
		if !seen.kept && seen.room.fits(seen.bytes) {
			return watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("there is room for more").ErrStatus}, true
		}
	}
	return event, true
}
