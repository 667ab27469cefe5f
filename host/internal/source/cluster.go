package source

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/motley/motley/sdk/abi"
)

// configMapWatch follows the labelled ConfigMaps. While the API server is away, it keeps what it last saw.
type configMapWatch struct {
	namespace string
	informer  cache.SharedInformer
	// notify is set before the informer runs.
	notify  func()
	changed atomic.Bool
	failure atomic.Pointer[error]
	last    deliveries
}

func newConfigMapWatch(client typedv1.ConfigMapInterface, namespace string, memoryLimit int64) (*configMapWatch, error) {
	space := &configMapRoom{memoryLimit: memoryLimit}
	w := &configMapWatch{namespace: namespace}
	record := func(err error) {
		before := w.failure.Swap(&err)
		if before == nil || (*before == nil) != (err == nil) {
			w.notify()
		}
	}
	w.informer = cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list, err := space.list(ctx, client)
			record(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = PluginLabel
			watcher, err := client.Watch(ctx, options)
			// A server without streamed lists refuses this form, and the informer then lists.
			if options.SendInitialEvents == nil || !apierrors.IsInvalid(err) {
				record(err)
			}
			if err != nil {
				return nil, err
			}
			if options.SendInitialEvents != nil {
				space.reset()
			}
			return watch.Filter(watcher, space.filter), nil
		},
	}, &corev1.ConfigMap{}, 0)
	changed := func() {
		w.changed.Store(true)
		w.notify()
	}
	_, err := w.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		UpdateFunc: func(any, any) { changed() },
		DeleteFunc: func(any) { changed() },
	})
	return w, err
}

func (*configMapWatch) layer() layer { return configMapLayer }

func (w *configMapWatch) watch(ctx context.Context, changed func()) {
	w.notify = changed
	var informer sync.WaitGroup
	defer informer.Wait()
	informer.Go(func() { w.informer.RunWithContext(ctx) })
	select {
	case <-w.informer.HasSyncedChecker().Done():
		changed() // A list that is empty calls no handler.
	case <-ctx.Done():
	}
}

func (w *configMapWatch) read() (deliveries, *abi.Problem) {
	// Until the first list is whole, it could hold a module without its manifest.
	if w.informer.HasSynced() && (w.changed.Swap(false) || w.last == nil) {
		var configMaps []*corev1.ConfigMap
		for _, object := range w.informer.GetStore().List() {
			configMaps = append(configMaps, object.(*corev1.ConfigMap))
		}
		w.last = fromConfigMaps(configMaps).reusingModulesOf(w.last)
	}
	var failure error
	if recorded := w.failure.Load(); recorded != nil {
		failure = *recorded
	}
	fix := "Check the API server, and that Motley may list and watch ConfigMaps in " + w.namespace + "."
	switch {
	case w.last == nil:
		failure = cmp.Or(failure, errors.New("no answer yet"))
		return nil, &abi.Problem{Cause: "plugin ConfigMaps cannot be read, and one may disable or change any plugin, so none is loaded yet: " + failure.Error(), Fix: fix}
	case failure != nil:
		return w.last, &abi.Problem{Cause: "plugin ConfigMaps cannot be read, so what is loaded stays as it is: " + failure.Error(), Fix: fix}
	}
	return w.last, nil
}
