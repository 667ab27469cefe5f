package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/tetratelabs/wazero"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/paired"
)

func BenchmarkWarmStart(b *testing.B) {
	c, warm := newCluster(b, 100), b.TempDir()
	start := func(cacheDir string) time.Duration {
		started := time.Now()
		motley, _ := c.startMotley("--cache-dir", cacheDir)
		defer motley.Kill()
		return time.Since(started)
	}
	start(warm)
	ratio := paired.Compare(b, 5, func() time.Duration { return start(warm) }, func() time.Duration { return start(b.TempDir()) })
	paired.Within(b, "ratio", ratio, 0.25)
}

// BenchmarkDelivery times a new module from the write of its ConfigMap until it has passed its trial.
func BenchmarkDelivery(b *testing.B) {
	c, cluster, wasm := newCluster(b, 0), controlplane.Start(b), modules.Build(b, "examples/minimal")
	namespace := cluster.Namespace(b)
	motley, _ := c.startMotley("--cache-dir", b.TempDir(), "--kubeconfig", cluster.Kubeconfig, "--namespace", namespace)
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	must(b, err)
	ratio := paired.Compare(b, 7, func() time.Duration {
		module := distinct(wasm)
		configMap := applyv1.ConfigMap("acme", namespace).WithLabels(map[string]string{"motley/plugin": "acme"}).
			WithBinaryData(map[string][]byte{"acme.wasm.zst": encoder.EncodeAll(module, nil)})
		want, started := digest(module), time.Now()
		_, err := cluster.Client.CoreV1().ConfigMaps(namespace).Apply(b.Context(), configMap, metav1.ApplyOptions{FieldManager: "bench"})
		must(b, err)
		await(b, "the module", func() bool { return pluginStatus(b, motley, "acme").ActiveDigest == want })
		return time.Since(started)
	}, func() time.Duration {
		runtime, started := wazero.NewRuntime(b.Context()), time.Now()
		_, err := runtime.CompileModule(b.Context(), wasm)
		took := time.Since(started)
		must(b, err, runtime.Close(context.Background()))
		return took
	})
	paired.Within(b, "ratio", ratio, 1.5)
}

// BenchmarkReloads swaps a Go plugin 500 times. Every fifth reload changes only its manifest;
// the others bring another module, which is a never-seen one each 25th time and else comes from the disk cache.
func BenchmarkReloads(b *testing.B) {
	c, wasm := newCluster(b, 100), modules.Build(b, "test/harness/fixtures/faulty")
	versions := [][]byte{distinct(wasm), distinct(wasm), distinct(wasm)}
	motley, ca := c.startMotley("--cache-dir", b.TempDir())
	resident := map[int]float64{}
	for reload := 1; reload <= 500; reload++ {
		if version := fmt.Sprint(reload); reload%5 == 0 {
			c.put("faulty.yaml", []byte("config: {version: '"+version+"'}"))
			await(b, "the manifest", func() bool { return pluginStatus(b, motley, "faulty").Version == version })
		} else {
			if reload%25 == 1 {
				versions[reload%3] = distinct(wasm)
			}
			c.put("faulty.wasm", versions[reload%3])
			want := digest(versions[reload%3])
			await(b, "the module", func() bool { return pluginStatus(b, motley, "faulty").ActiveDigest == want })
		}
		_, err := ca.Loop(b.Context(), autoscaler.Node{Name: "n", ProviderID: "faulty://1"})
		must(b, err)
		if reload == 20 || reload == 500 {
			awaitQuiet(b, motley)
			resident[reload], _, err = motley.MemoryMiB()
			must(b, err)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(resident[20], "MiB-after-20")
	b.ReportMetric(resident[500], "MiB-after-500")
	paired.Within(b, "ratio", resident[500]/resident[20], 1.1)
}
